#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# Spoken digits from very few samples (thesis, section 4.2.3), drawn repeatedly from the Free Spoken
# Digit Dataset with the digits in equal shares. CORPUS holds its WAV files, or a tar archive of them.
#
#   --samples n     training samples a draw (default: 165)
#   --draws n       how many draws; their errors are pooled (default: 3)
#   --whiten yes|no PCA whitening, as in the thesis (default: no)
#   --split name    what to test on; the draws come from the rest
#                     speakers   theo and yweweler (the default: the thesis's test speakers are new too)
#                     official   recordings 0 to 4 of each speaker and digit

source "$(dirname "$0")/../grid.sh"

SAMPLES=165 DRAWS=3 SPLIT=speakers WHITEN=no
start_recipe "SAMPLES DRAWS SPLIT WHITEN" "$@"
require_counts SAMPLES DRAWS
require_choice SPLIT speakers official
require_choice WHITEN yes no
enter_work "${ARGUMENTS[1]}"
RECORDING='[0-9]_*_[0-9]*.wav'  # digit, speaker, index
open_corpus "$RECORDING"
FOLDS=$(seq -f draw%g "$DRAWS")

features() {
    mfcc_config >code.cfg
    find -L corpus/ -type f -iname "$RECORDING" | sort >files
    sed 's|.*/||; s|\.[^.]*$||' files | sort >names
    sed 's|.*/\(.*\)\.[^.]*$|"&" "mfc/\1.mfc"|' files >code.scp
    logged HCopy -C code.cfg -S code.scp
    awk -F _ 'BEGIN { print "#!MLF!#" } { print "\"*/" $0 ".lab\"\nd" $1 "\n." }' names >labels.mlf
}

# Each awk has its own rand(), so the draws use Park and Miller's generator.
draw() {
    awk -F _ -v seed="$1" -v wanted="$SAMPLES" -v test_set="$SPLIT" '
        function below(n) { seed = seed * 16807 % 2147483647; return seed % n }
        { file = "\"mfc/" $0 ".mfc\"" }
        (test_set == "official" ? $NF < 5 : $2 == "theo" || $2 == "yweweler") { print "test\t" file; next }
        { pool[$1, left[$1]++] = file; total++ }
        END {
            if (total < wanted) { print "only " total + 0 " samples to draw from" > "/dev/stderr"; exit 1 }
            for (i = 0; i < 10; i++) below(1)
            for (digit = below(10); wanted; digit = (digit + 1) % 10) {
                if (!left[digit]) continue
                i = below(left[digit])
                print "train\t" pool[digit, i]
                pool[digit, i] = pool[digit, --left[digit]]
                wanted--
            }
        }' names
}

lists() {
    for fold in $FOLDS; do
        draw "${fold#draw}" | write_fold "$fold"
        [[ $WHITEN == no ]] || whiten_fold "$fold"
    done
}

stage features "$(fingerprint corpus/ "$RECORDING")" "$(mfcc_config)"
stage lists "$SPLIT" "$WHITEN" "$SAMPLES" "$DRAWS" "$(declare -f draw)"
run_grid $FOLDS
