#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# Handwritten lines with the separate tools: a flat start, more Gaussians, MMI, and a character
# n-gram. CORPUS has the folders train and test, each as `pyhmmk train --task transcribe` takes it.
# The result is WORK/results.tsv, with the character error in percent.
#
#   --states n         of a character (default: 7)
#   --mixtures "n..."  Gaussians a state, step by step (default: 2 4 8)
#   --order n          of the n-gram (default: 6)

source "$(dirname "$0")/../common.sh"

STATES=7 MIXTURES="2 4 8" ORDER=6
parse_options "STATES MIXTURES ORDER" "$@"
((${#ARGUMENTS[@]} == 2)) || misused "name the corpus and a work folder"
require_counts STATES ORDER
for size in $MIXTURES; do require_counts size; done
[[ -d ${ARGUMENTS[0]}/train && -d ${ARGUMENTS[0]}/test ]] || die "${ARGUMENTS[0]} lacks train or test"
CORPUS=$(absolute "${ARGUMENTS[0]}")
enter_work "${ARGUMENTS[1]}"
link_corpus "$CORPUS" corpus
DATA=(-I train/labels.mlf -S train/features.scp)

# The labels are the names of models: sil for a margin, space, letters, and u002e and the like.
features() {
    logged pyhmmk features corpus/train --task transcribe -o train
    logged pyhmmk features corpus/test --like train -o test
    awk 'NR > 1 && !/^"/ && $0 != "sil" { printf "%s", $0 == "." ? "\n" : $0 " " }' train/labels.mlf >text
    { echo sil && tr -s ' ' '\n' <text; } | sort -u >units
    { printf '%s [] sil\n' '<s>' '</s>' && grep -vx sil units | sed 's/.*/& &/'; } >dict
    logged pyhmmk lm text --order "$ORDER" -o lm.arpa
}

passes() {
    local pass
    for ((pass = 0; pass < $1; pass++)); do
        logged HERest -t 250 250 1000 "${DATA[@]}" -H ml/hmmdefs units
    done
}

# Blank paper has no variance, so the floor is far higher than for speech.
flat_start() {
    local unit
    logged pyhmmk proto --states "$STATES" -S train/features.scp -o letter
    logged pyhmmk proto --states 1 -S train/features.scp -o gap
    for unit in letter gap; do logged HCompV -m -f 0.3 -S train/features.scp -M flat $unit; done
    mkdir -p ml
    while read -r unit; do
        [[ $unit == sil || $unit == space ]] && shape=gap || shape=letter
        sed "s/^~h .*/~h \"$unit\"/" flat/$shape
    done <units | cat - flat/vFloors >ml/hmmdefs
    passes 8
    for size in $MIXTURES; do
        echo "MU $size {*.state[2-$((STATES + 1))].mix}" >split.hed
        logged HHEd -H ml/hmmdefs split.hed units
        passes 3
    done
}

mmi() { logged HDisc --criterion mmi --boost 0.1 -i 2 "${DATA[@]}" -H ml/hmmdefs -M mmi units; }

results() {
    local system
    for system in ml mmi; do
        logged HDecode -s 8 -p 2 -w lm.arpa -H $system/hmmdefs -S test/features.scp -l '*' \
            -i $system/test.mlf dict units
        logged HResults -e '???' sil -I test/labels.mlf units $system/test.mlf >$system/scores
    done
    for system in ml mmi; do
        awk -F 'Acc=| \\[' -v name=$system \
            '/^WORD/ { printf "%s\tcharacter_error\t%.1f\n", name, 100 - $2 }' $system/scores
    done >errors
}

stage features "$ORDER" "$(fingerprint corpus/ '*')"
stage flat_start "$STATES" "$MIXTURES"
stage mmi
stage results
{ printf 'system\tmetric\tvalue\n' && cat errors; } | tee results.tsv
