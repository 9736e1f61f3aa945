# What the recipes share. A recipe sources this file, calls `parse_options` and `enter_work`, and
# then passes its steps to `stage`. Bash 3.2 is enough.

set -euo pipefail
export LC_ALL=C                 # the same file order and decimal point everywhere
unset HCONFIG CDPATH MORE_HELP  # a recipe holds all its own settings

die() {
    echo "$0: error: $1" >&2
    exit "${2:-1}"
}

misused() { die "$1; see --help" 2; }

# parse_options "NAME..." WORD...
# `--name value` or `--name=value` sets the variable NAME. Other words go to the array ARGUMENTS.
# --help prints the comment at the top of the recipe, then $MORE_HELP.
parse_options() {
    local names=" $1 " flag name
    shift
    ARGUMENTS=()
    while (($#)); do
        case $1 in
            -h | --help)
                sed -n '1d; /^#/!q; s/^# \{0,1\}//p' "$0"
                printf %s "${MORE_HELP-}"
                exit 0
                ;;
            --)
                shift
                ARGUMENTS+=("$@")
                return
                ;;
            --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
            -*)
                flag=$1
                name=$(printf %s "${flag#--}" | tr 'a-z-' 'A-Z_')
                [[ $names == *" $name "* ]] || misused "unknown option $flag"
                (($# > 1)) || misused "$flag needs a value"
                printf -v "$name" %s "$2"
                shift 2
                ;;
            *)
                ARGUMENTS+=("$1")
                shift
                ;;
        esac
    done
}

# require_counts NAME...: these variables must hold positive whole numbers.
require_counts() {
    local name
    for name; do
        [[ ${!name} =~ ^[1-9][0-9]*$ ]] || misused "$name must be 1 or more, not '${!name}'"
    done
}

absolute() { (cd -- "$1" && pwd); }

# enter_work FOLDER: from here on, the recipe uses short relative names.
enter_work() {
    local program
    program=$(command -v pyhmmk) || die "pyhmmk is not on PATH; install it, or activate its environment"
    PATH=$(absolute "$(dirname "$program")"):$PATH  # ahead of any HTK, whose tools have our names
    mkdir -p -- "$1/log"
    cd -- "$1"
    WORK=$1 STAGE_NUMBER=0 STAGE_KEY=$(pyhmmk --version)
}

# link_corpus FOLDER NAME: reach an absolute FOLDER by a name that needs no quoting in script files.
link_corpus() {
    [[ -L $2 || ! -e $2 ]] || die "$WORK/$2 is in the way; move it, or use another work folder"
    ln -sfn "$1" "$2"
}

# require_choice NAME VALUE...: the variable must hold one of these.
require_choice() {
    local value
    for value in "${@:2}"; do [[ ${!1} != "$value" ]] || return 0; done
    misused "$1 must be one of ${*:2}; not '${!1}'"
}

# corpus_files PATTERN: the corpus's files with such a name, in any case; not a Mac's ._ files.
corpus_files() { find -L "$CORPUS" -type f -iname "$1" ! -name '._*' | sort; }

# open_corpus PATTERN: link the corpus as `corpus`. If it has no such files, unpack its archive.
open_corpus() {
    local archive
    if [[ -z $(corpus_files "$1") ]]; then
        archive=$(corpus_files '*.tar*' | sed -n 1p)
        [[ -n $archive ]] || die "$CORPUS has no files like $1, and no tar archive"
        ARCHIVE=$archive
        stage unpack "$(cksum <"$archive")"
        CORPUS=$PWD/unpacked
        [[ -n $(corpus_files "$1") ]] || die "$archive has no files like $1"
    fi
    link_corpus "$CORPUS" corpus
}

unpack() {
    [[ ! -d unpacked ]] || chmod -R u+w unpacked
    rm -rf unpacked
    mkdir unpacked
    logged tar -xf "$ARCHIVE" -C unpacked
}

# fingerprint FOLDER PATTERN: a setting for `stage` that changes with the files' names or contents.
fingerprint() { find -L "$1" -type f -name "$2" -exec cksum {} + | sort | cksum; }

# stage FUNCTION [SETTING...]
# Runs the function with its output in log/N-FUNCTION.log, unless it has already finished with the
# same code and settings. When a stage runs, all later ones run too. To force that, delete its
# log/N.done.
stage() {
    local later
    STAGE_NUMBER=$((STAGE_NUMBER + 1))
    STAGE_KEY=$(printf '%s\n' "$STAGE_KEY" "$@" "$(declare -f "$1")" | cksum)
    local marker=log/$STAGE_NUMBER.done log=log/$STAGE_NUMBER-$1.log
    if [[ -f $marker && $(<"$marker") == "$STAGE_KEY" ]]; then
        echo "stage $STAGE_NUMBER: $1 (already done)"
        return
    fi
    echo "stage $STAGE_NUMBER: $1"
    for later in log/[0-9]*.done; do
        later=${later#log/}
        if [[ -f log/$later ]] && ((${later%.done} >= STAGE_NUMBER)); then rm "log/$later"; fi
    done
    rm -f results.tsv
    run_logged "stage $STAGE_NUMBER" "$log" "$1"
    echo "$STAGE_KEY" >"$marker"
}

# run_logged TITLE LOG COMMAND...: show only its warnings, or its last lines if it fails.
run_logged() {
    local log=$2 status
    # Under `if` or `||`, the function would carry on after a failed command.
    set +e
    (
        set -e
        "${@:3}"
    ) >"$log" 2>&1 </dev/null
    status=$?
    set -e
    if ((status)); then
        tail -n 5 "$log" >&2
        die "$1 failed; its log is $WORK/$log"
    fi
    grep -F ': warning: ' "$log" | cut -c 1-160 | awk '!seen[$0]++ && ++n <= 3' >&2 || true
}

# logged COMMAND...: run it, after showing it in the stage's log.
logged() {
    echo "+ $*" >&2
    "$@"
}

# mfcc_config: 13 MFCCs with deltas and accelerations, from 25 ms every 10 ms.
mfcc_config() {
    cat <<END
SOURCEFORMAT = WAV
TARGETKIND = MFCC_0_D_A
TARGETRATE = 100000
WINDOWSIZE = 250000
USEHAMMING = T
PREEMCOEF = 0.97
NUMCHANS = 26
NUMCEPS = 12
CEPLIFTER = 22
SAVEWITHCRC = F
END
}

# accuracy_rows SYSTEM REPORT...
# Rows for results.tsv from HResults' reports on isolated samples, or from lines `correct=n,total=n`,
# pooled. Percentages have a 95% Wilson interval.
accuracy_rows() {
    awk -F '[][=,]' -v name="$1" '
        /^SENT:/ { correct += $4; total += $8 }
        /^correct=/ { correct += $2; total += $4 }
        END {
            if (!total) { print "no results for " name > "/dev/stderr"; exit 1 }
            z = 1.959964
            centre = correct + z * z / 2
            spread = z * sqrt(correct * (total - correct) / total + z * z / 4)
            percent = 100 / (total + z * z)
            printf "%s\taccuracy\t%.2f\n", name, 100 * correct / total
            printf "%s\taccuracy_low\t%.2f\n", name, correct ? percent * (centre - spread) : 0
            printf "%s\taccuracy_high\t%.2f\n", name, percent * (centre + spread)
            printf "%s\terrors\t%d\n%s\tsamples\t%d\n", name, total - correct, name, total
        }' "${@:2}"
}

# write_results ROWS: save and show results.tsv.
write_results() {
    printf 'system\tmetric\tvalue\n%s\n' "$1" >results.tsv.partial
    mv results.tsv.partial results.tsv
    printf '\n%s\n' "$WORK/results.tsv:"
    expand -t 26,44 results.tsv
}
