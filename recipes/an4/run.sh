#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# A recogniser for CMU's AN4, from a flat start to tied word-internal triphones, with a bigram.
# The smallest and the best ML sizes are then trained further by each sequence criterion, and the
# best one gives the alignments for neural nets. It is also adapted to each new speaker, without
# their transcripts.
# CORPUS holds etc/ and wav/, or a tar archive of them. The result is WORK/results.tsv.
#
# Everything is trained twice: in held/ without every sixth training speaker, on whom the sizes and
# decoding weights are chosen, and then in full/ on all of them.
#
#   --mixtures "n..."     the Gaussians a state to try (default: 1 2 4 8 12)
#   --criteria "name..."  any of mmi, bmmi (boosted), mpe and mpfe (default: mmi bmmi mpe)
#   --adapt "name..."     any of cmllr, mllr and both, which is MLLR after CMLLR (default: all three)

source "$(dirname "$0")/steps.sh"
source "$(dirname "$0")/../hybrid.sh"

MIXTURES="1 2 4 8 12" CRITERIA="mmi bmmi mpe" ADAPT="cmllr mllr both"
parse_options "MIXTURES CRITERIA ADAPT $HYBRID_OPTIONS" "$@"
((${#ARGUMENTS[@]} == 2)) || misused "name the corpus and a work folder"
for size in $MIXTURES; do require_counts size; done
require_criteria
for method in $ADAPT; do require_choice method cmllr mllr both; done
open_an4 "${ARGUMENTS[@]}"
choose_hybrids
TIERS="held full" BEAM=300 HYBRID_BEAM=100 SCORING=() SCALES="14 18 22 26" PENALTIES="0 -20 -40"

# evaluate SYSTEM [HVITE OPTION...]: tune held/SYSTEM, and test full/SYSTEM with its weights.
evaluate() {
    local scale penalty
    tune "held/$1" held/bigram.slf dev.scp "$SCALES" "$PENALTIES" "${@:2}"
    read -r _ scale penalty <"held/$1/tuned"
    recognise "full/$1" full/bigram.slf test.scp "full/$1/test.mlf" "$scale" "$penalty" "${@:2}"
}

ML_SYSTEMS=$(printf 'tri-%s ' $MIXTURES)
evaluate_ml() { for system in $ML_SYSTEMS; do evaluate "$system"; done; }
best() { basename "$(best_of $(printf 'held/%s ' "$@"))"; }

train_sequences() {
    local system
    for system in $SEQUENCE_SYSTEMS; do
        for tier in held full; do
            SCP=$tier/train.scp MLF=$tier/triphones.mlf
            sharpen "$tier/tri-${system#*-}" "$tier/$system" "${system%-*}"
        done
        evaluate "$system"
    done
}

train_hybrids() {
    local start system
    start=$(best $ML_SYSTEMS)
    rm -f {held,full}/"$start/stack.safetensors"
    for system in $HYBRIDS; do
        for tier in held full; do
            SCP=$tier/train.scp MLF=$tier/triphones.mlf
            train_hybrid "$tier/$start" "$tier/$system"
        done
        evaluate_hybrid "held/$system" "full/$system" "4 6 8 11" "0 -8 -16"
    done
}

# adapt TIER SYSTEM SCRIPT RESULT: the script's speakers are adapted to on what a first pass heard.
# The weights stay those of the unadapted system.
adapt() {
    local scale penalty method inputs from=$1/$2
    local folder=$from/adaptation
    # Speakers' names have four or five characters: an406-fcaw-b.mfc, cen1-mdcs2-b.mfc.
    local common=(-J "$folder" -h '*%%%%%-b.mfc')
    local estimate=(-u a -t 250 250 2000 -I "$folder/first.mlf" -S "$3" -H "$from/hmmdefs")
    read -r _ scale penalty <"held/$2/tuned"
    rm -rf "$folder"
    mkdir "$folder"
    printf '%s\n' "LS $from/stats" 'RC 32 "rtree"' >"$folder/tree.hed"
    logged HHEd -B -H "$from/hmmdefs" -M "$folder" "$folder/tree.hed" "$from/hmmlist"
    recognise "$from" "$1/bigram.slf" "$3" "$folder/first.mlf" "$scale" "$penalty" -m -o SWT -y lab
    for method in cmllr mllr both; do
        [[ " $ADAPT " == *" $method "* || ($method == cmllr && $ADAPT == *both*) ]] || continue
        case $method in
            both) inputs=(-C mllr.cfg -a -J "$folder" cmllr -E "$folder" cmllr) ;;
            *) inputs=(-C "$method.cfg") ;;
        esac
        logged HERest "${estimate[@]}" "${inputs[@]}" "${common[@]}" -K "$folder" $method "$from/hmmlist"
        mkdir -p "$1/$method-${2#*-}"
        recognise "$from" "$1/bigram.slf" "$3" "$1/$method-${2#*-}/$4" "$scale" "$penalty" \
            -k -J "$folder" $method "${common[@]}"
    done
}

adapt_to_speakers() {
    local system blocks='BLOCKSIZE = "IntVec 3 13 13 13"'
    [[ $ADAPTED_SYSTEMS ]] || return 0
    printf '%s\n' "$blocks" 'TRANSKIND = CMLLR' >cmllr.cfg
    printf '%s\n' "$blocks" 'TRANSKIND = MLLRMEAN' 'ADAPTKIND = TREE' 'REGTREE = rtree.tree' >mllr.cfg
    adapt held "$BEST_ML" dev.scp dev.mlf
    adapt full "$BEST_ML" test.scp test.mlf
    for system in $ADAPTED_SYSTEMS; do
        error_rate "held/$system/dev.mlf" | paste -d ' ' - <(cut -d ' ' -f 2- "held/$BEST_ML/tuned") \
            >"held/$system/tuned"
    done
}

stage prepare "$(fingerprint "$ROOT" '*')"
stage train_monophones
stage train_triphones "$MIXTURES"
stage evaluate_ml
SEQUENCE_SYSTEMS=$(for start in $(printf '%s\n' ${ML_SYSTEMS%% *} "$(best $ML_SYSTEMS)" | uniq); do
    for criterion in $CRITERIA; do echo "$criterion-${start#*-}"; done
done)
stage train_sequences "$SEQUENCE_SYSTEMS"
stage train_hybrids "$HYBRIDS" "$NET_PASSES"
BEST_ML=$(best $ML_SYSTEMS)
ADAPTED_SYSTEMS=$(for method in $ADAPT; do echo "$method-${BEST_ML#*-}"; done)
stage adapt_to_speakers "$ADAPTED_SYSTEMS" "$(declare -f adapt)"

# rows NAME SYSTEM
rows() {
    printf '%s\tdev_word_error\t%s\n' "$1" "$(cut -d ' ' -f 1 "held/$2/tuned")"
    printf '%s\tword_error\t%s\n' "$1" "$(error_rate "full/$2/test.mlf")"
}
write_results "$(
    for system in $ML_SYSTEMS $SEQUENCE_SYSTEMS $ADAPTED_SYSTEMS; do rows "$system" "$system"; done
    for system in $HYBRIDS; do rows "$system" "$system" && time_rows "$system" "full/$system"; done
    rows best-ml "$BEST_ML"
    [[ -z $SEQUENCE_SYSTEMS ]] || rows best-sequence "$(best $SEQUENCE_SYSTEMS)"
    [[ -z $ADAPTED_SYSTEMS ]] || rows best-adapted "$(best $ADAPTED_SYSTEMS)"
    [[ -z $HYBRIDS ]] || rows best-hybrid "$(best $HYBRIDS)"
    rows best "$(best $ML_SYSTEMS $SEQUENCE_SYSTEMS $ADAPTED_SYSTEMS $HYBRIDS)"
)"
