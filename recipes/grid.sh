# The experiment that the thesis's recipes share: sizes x criteria x update rules, then a closer
# look at one size. A recipe sources this file, calls `start_recipe`, prepares these in its work
# folder, and calls `run_grid FOLD...`. Errors are pooled over the folds.
#
#   FOLD/train.scp, FOLD/test.scp   feature files
#   labels.mlf                      their labels: one a file, or timed

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
RECIPES=$(absolute "$(dirname "${BASH_SOURCE[0]}")")

STATES="2 3 4 5 6 7" MIXTURES="2 3 4" SYSTEMS="ml cll margin cll-thesis margin-thesis"
EXTRAS="ml-forward cll-forward margin-forward margin-cv sizes" EXTRAS_AT=5x2 COVARIANCE=diag
SYSTEM_NAME='^(ml(-forward)?|cll(-thesis(-F[0-9]+)?)?(-forward)?|margin(-thesis(-F[0-9]+)?|-unwidened)?(-forward)?(-cv)?|sizes)$'

# start_recipe "OPTION..." WORD...: read the grid's options and the recipe's own, and set CORPUS.
start_recipe() {
    local word
    MORE_HELP="  --states list   emitting states (default: \"$STATES\")
  --mixtures list Gaussians a state (default: \"$MIXTURES\")
  --systems list  what to train at each size (default: \"$SYSTEMS\")
  --extras list   what else to train at one size
                  (default: \"$EXTRAS\")
  --extras-at SxM that size, if the grid has it (default: $EXTRAS_AT)
  --covariance diag|full  of the Gaussians (default: $COVARIANCE)

A system is ml, cll or margin, then any of these that apply, in this order:
  -thesis     the thesis's update rule; -thesis-F15 also fixes its F
  -unwidened  the margin's default rule with HDisc's --widen no
  -forward    scores summed over all paths, in training and testing
  -cv         lambda chosen by 3-fold cross-validation
The system 'sizes' compares equal sizes with a size for each class.

The results are WORK/results.tsv and WORK/convergence.png. A second run trains only what is missing.
"
    parse_options "STATES MIXTURES SYSTEMS EXTRAS EXTRAS_AT COVARIANCE $1" "${@:2}"
    ((${#ARGUMENTS[@]} == 2)) || misused "name the corpus and a work folder"
    STATES=${STATES//,/ } MIXTURES=${MIXTURES//,/ } SYSTEMS=${SYSTEMS//,/ } EXTRAS=${EXTRAS//,/ }
    for word in STATES MIXTURES; do
        [[ ${!word} =~ ^\ *([1-9][0-9]*\ *)+$ ]] || misused "$word must be 1 or more, not '${!word}'"
    done
    require_choice COVARIANCE diag full
    [[ $SYSTEMS == *[a-z]* ]] || misused "name at least one system"
    [[ $EXTRAS_AT =~ ^[1-9][0-9]*x[1-9][0-9]*$ ]] || misused "a size is like 5x2, not '$EXTRAS_AT'"
    for word in $SYSTEMS $EXTRAS; do
        [[ $word =~ $SYSTEM_NAME ]] || misused "there is no system '$word'"
        [[ $word$COVARIANCE != sizesfull ]] || misused "'sizes' is diagonal; leave it out of --extras"
    done
    [[ -e ${ARGUMENTS[0]} ]] || die "${ARGUMENTS[0]} does not exist"
    if [[ -d ${ARGUMENTS[0]} ]]; then
        CORPUS=$(absolute "${ARGUMENTS[0]}")
    else
        CORPUS=$(absolute "$(dirname -- "${ARGUMENTS[0]}")")/${ARGUMENTS[0]##*/}
    fi
}

# write_fold FOLD: from lines `train|test<TAB>file`.
write_fold() {
    mkdir -p "$1"
    : >"$1/train.scp" >"$1/test.scp"
    awk -F '\t' -v fold="$1" '{ print $2 > (fold "/" $1 ".scp") }'
    [[ -s $1/train.scp && -s $1/test.scp ]] ||
        die "the split '$1' leaves nothing to train or to test on; is the corpus whole?"
}

# whiten_fold FOLD: swap its files for copies whitened by the training set's principal components.
whiten_fold() {
    local set options=(--whiten)
    for set in train test; do
        rm -rf "$1/whitened-$set"
        logged pyhmmk features $(tr -d '"' <"$1/$set.scp") "${options[@]}" -o "$1/whitened-$set"
        printf '%s\n' "$1/whitened-$set"/features/* >"$1/$set.scp"
        options=(--like "$1/whitened-train")
    done
}

# job FOLDER FUNCTION WORD...: as `stage`, but jobs depend only on the stages and on $AFTER, so that
# grids of any shape share what is already trained. The function finds its folder in $OUT.
job() {
    local key OUT=$1
    key=$(printf '%s\n' "$STAGE_KEY" "$AFTER" "${@:2}" "$(declare -f "$2" classify)" | cksum)
    JOB_KEY=$key
    [[ ! -f $OUT/done || $(<"$OUT/done") != "$key" ]] || return 0
    echo "training $OUT"
    mkdir -p "$OUT"
    rm -f "$OUT/done" results.tsv
    run_logged "$OUT" "$OUT/log" "${@:2}"
    echo "$key" >"$OUT/done"
}

train_ml() {
    local fold=$1 size=$2
    logged pyhmmk proto --states "${size%x*}" --mixtures "${size#*x}" -S "$fold/train.scp" \
        --covariance "$3" -o "$OUT/proto"
    logged HInit --all -I labels.mlf -S "$fold/train.scp" -M "$OUT/init" "$OUT/proto"
    logged HRest -T 1 --all -I labels.mlf -S "$fold/train.scp" -H "$OUT/init/hmmdefs" -M "$OUT" \
        "$OUT/init/hmmlist"
}

train_system() {
    local fold=$1 start=$1/$2/start system=$3 models=$OUT/hmmdefs scores=viterbi options
    [[ $system != *-forward* ]] || scores=forward
    case $system in
        sizes)
            logged "$PYTHON" "$RECIPES/sizes.py" "$fold" "$2" "$OUT"
            return
            ;;
        ml*) models=$start/hmmdefs ;;
        *)
            options=(--criterion "${system%%-*}" --scores "$scores")
            [[ $system != *-thesis* ]] || options+=(--update thesis)
            [[ ! $system =~ -F([0-9]+) ]] || options+=(--F "${BASH_REMATCH[1]}")
            [[ $system != *-unwidened* ]] || options+=(--widen no)
            [[ $system != *-cv ]] || options+=(--lambda cv)
            logged HDisc "${options[@]}" -I labels.mlf -S "$fold/train.scp" -H "$start/hmmdefs" \
                -M "$OUT" "$start/init/hmmlist"
            ;;
    esac
    classify "$fold" --scores "$scores" -H "$models" "$start/init/hmmlist"
}

# classify FOLD WORD...: count the right answers. Each segment is compared with the label at its own
# time, whereas HResults would align the strings afresh.
classify() {
    logged HClassify -I labels.mlf -S "$1/test.scp" -i "$OUT/rec.mlf" \
        --posteriors "$OUT/posteriors.tsv" "${@:2}"
    awk -f "$RECIPES/count.awk" labels.mlf "$OUT/posteriors.tsv" >"$OUT/count"
}

# system_rows SYSTEM SIZE FOLD...
system_rows() {
    local system=$1 size=$2 name
    shift 2
    if [[ $system == sizes ]]; then
        for name in {ml,margin}-{equal,perclass}; do
            accuracy_rows "$name-$size" "${@/%//$size/sizes/$name}" || return
        done
        return
    fi
    accuracy_rows "$system-$size" "${@/%//$size/$system/count}" || return
    awk -v name="$system-$size" '
        /^lambda .*cross-validated/ && FILENAME == ARGV[1] {
            printf "%s\tcv_accuracy@%s\t%.2f\n", name, substr($2, 1, length($2) - 1), $NF + 0
        }
        / criterion, lambda / { lambda += $(NF - 2) }
        /saved the models of iteration/ { iterations += $NF; n++ }
        END {
            if (n) printf "%s\titerations\t%g\n", name, iterations / n
            if (n && lambda) printf "%s\tlambda\t%g\n", name, lambda / n
        }' "${@/%//$size/$system/log}"
}

run_grid() {
    local states mixtures size systems system fold rows= plotted=
    PYTHON=$(dirname "$(command -v pyhmmk)")/python
    [[ -x $PYTHON ]] || PYTHON=python3
    for states in $STATES; do
        for mixtures in $MIXTURES; do
            size=${states}x$mixtures systems=$SYSTEMS
            [[ $size != "$EXTRAS_AT" ]] || systems="$SYSTEMS $EXTRAS"
            systems=$(printf '%s\n' $systems | awk '!seen[$0]++')
            for fold; do
                AFTER=
                job "$fold/$size/start" train_ml "$fold" "$size" "$COVARIANCE"
                AFTER=$JOB_KEY
                for system in $systems; do
                    job "$fold/$size/$system" train_system "$fold" "$size" "$system"
                done
            done
            for system in $systems; do rows+=$(system_rows "$system" "$size" "$@")$'\n'; done
            if [[ -z $plotted || $size == "$EXTRAS_AT" ]]; then
                plotted=$(printf "$1/$size/%s/log\n" $systems | grep -E '/(cll|margin)' || true)
            fi
        done
    done
    write_results "${rows%$'\n'}"
    rm -f convergence.png
    [[ -z $plotted ]] || "$PYTHON" "$RECIPES/convergence.py" convergence.png $plotted
}
