#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# ML, CLL and maximum-margin classifiers of the Free Spoken Digit Dataset, from its WAV files.
# CORPUS is the folder that holds recordings/, or that folder. The result is WORK/results.tsv.
# A second run goes on from the first stage that did not finish or whose settings have changed.
#
#   --states n      emitting states a digit (default: $STATES, or 3)
#   --mixtures n    Gaussians a state (default: $MIXTURES, or 2)
#   --split name    what to test on (default: $SPLIT, or official)
#                     official   recordings 0 to 4 of each speaker and digit
#                     speakers   theo and yweweler, who are left out of training
#                     folds      recordings 0-4, 5-9 ... 45-49 in turn, with the errors pooled
#                     unseen     each speaker in turn, left out of training, likewise
#   --widen yes|no  HDisc's option, for the margin (default: yes)

source "$(dirname "$0")/../common.sh"

STATES=${STATES:-3} MIXTURES=${MIXTURES:-2} SPLIT=${SPLIT:-official} WIDEN=yes
parse_options "STATES MIXTURES SPLIT WIDEN" "$@"
((${#ARGUMENTS[@]} == 2)) || misused "name the corpus and a work folder"
require_counts STATES MIXTURES
require_choice WIDEN yes no
case $SPLIT in
    official | speakers) FOLDS=$SPLIT ;;
    unseen) ;;  # a fold for each speaker, once the corpus is known
    folds) FOLDS=$(echo fold{0..9}) ;;
    *) misused "the split must be official, speakers, folds or unseen, not '$SPLIT'" ;;
esac

RECORDING='[0-9]_*_[0-9]*.wav'  # digit, speaker, index
corpus=${ARGUMENTS[0]}
[[ ! -d $corpus/recordings ]] || corpus=$corpus/recordings
recordings=("$corpus"/$RECORDING)
[[ -f ${recordings[0]} ]] || die "$corpus has no recordings with names like 7_theo_0.wav"
[[ $SPLIT != unseen ]] ||
    FOLDS=$(printf '%s\n' "${recordings[@]##*/}" | awk -F _ '{ print "without-" $2 }' | sort -u)
corpus=$(absolute "$corpus")
enter_work "${ARGUMENTS[1]}"
link_corpus "$corpus" audio

features() {
    mfcc_config >code.cfg
    printf '%s\n' audio/$RECORDING | sed 's|^audio/||; s|\.wav$||' >names
    sed 's|.*|"audio/&.wav" "mfc/&.mfc"|' names >code.scp
    logged HCopy -C code.cfg -S code.scp
}

lists() {
    awk -F _ '
        BEGIN { split("ZERO ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE", word, " "); print "#!MLF!#" }
        { printf "\"*/%s.lab\"\n%s\n.\n", $0, word[$1 + 1] }' names >words.mlf
    for fold in $FOLDS; do
        mkdir -p "$fold"
        : >"$fold/train.scp" >"$fold/test.scp"
        awk -F _ -v fold="$fold" '{
            if (fold == "official") is_test = $NF < 5
            else if (fold == "speakers") is_test = $2 == "theo" || $2 == "yweweler"
            else if (fold ~ /^without-/) is_test = fold == ("without-" $2)
            else is_test = fold == ("fold" int($NF / 5) % 10)
            print "\"mfc/" $0 ".mfc\"" > (fold (is_test ? "/test.scp" : "/train.scp"))
        }' names
        [[ -s $fold/train.scp && -s $fold/test.scp ]] ||
            die "the split '$fold' leaves nothing to train or to test on; is the corpus whole?"
    done
}

train_ml() {
    for fold in $FOLDS; do
        logged pyhmmk proto --states "$STATES" --mixtures "$MIXTURES" -S "$fold/train.scp" \
            -o "$fold/proto"
        logged HInit -T 1 --all -I words.mlf -S "$fold/train.scp" -M "$fold/init" "$fold/proto"
        logged HRest -T 1 --all -I words.mlf -S "$fold/train.scp" -H "$fold/init/hmmdefs" \
            -M "$fold/ml" "$fold/init/hmmlist"
    done
}

train_discriminatively() {
    for fold in $FOLDS; do
        for criterion in cll margin; do
            options=(--criterion "$criterion")
            [[ $criterion != margin ]] || options+=(--widen "$WIDEN")
            logged HDisc -T 1 "${options[@]}" -I words.mlf -S "$fold/train.scp" \
                -H "$fold/ml/hmmdefs" -M "$fold/$criterion" "$fold/init/hmmlist"
        done
    done
}

classify() {
    for fold in $FOLDS; do
        for system in ml cll margin; do
            logged HClassify -H "$fold/$system/hmmdefs" -S "$fold/test.scp" \
                -i "$fold/$system/rec.mlf" "$fold/init/hmmlist"
            logged HResults -p -I words.mlf "$fold/init/hmmlist" "$fold/$system/rec.mlf" \
                >"$fold/$system/report.txt"
        done
    done
}

stage features "$(fingerprint audio "$RECORDING")" "$(mfcc_config)"
stage lists "$SPLIT"
stage train_ml "$STATES" "$MIXTURES"
stage train_discriminatively "$WIDEN"
stage classify

rows=$(for system in ml cll margin; do
    accuracy_rows "$system" $(printf "%s/$system/report.txt " $FOLDS) || exit
done)
write_results "$rows"
