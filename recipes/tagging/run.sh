#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# An HMM, a perceptron and an HM-SVM as taggers; then, on the first training sentences, a linear
# HM-SVM against one with a degree-2 kernel. Below CORPUS is a Universal Dependencies treebank
# (*-ud-train.conllu, dev and test), CoNLL-2002's Spanish (esp.train, testa and testb), or both.
# The files may be compressed. With the whole training set, C and the stopping point are chosen on
# the development set.
#
#   --split name      score on test (the default) or dev
#   --features set    default or basic
#   --subset n        sentences for the kernel comparison (default: 300)

source "$(dirname "$0")/../common.sh"

SPLIT=test FEATURES=default SUBSET=300
parse_options "SPLIT FEATURES SUBSET" "$@"
((${#ARGUMENTS[@]} == 2)) || misused "give CORPUS and WORK"
require_choice SPLIT test dev
require_choice FEATURES default basic
require_counts SUBSET
[[ -d ${ARGUMENTS[0]} ]] || die "${ARGUMENTS[0]} is not a folder"
CORPUS=$(absolute "${ARGUMENTS[0]}")

# only_file NAME: the corpus's file of that name, plain or compressed; or nothing.
only_file() {
    local name found
    for name in "$1" "$1.xz" "$1.gz"; do
        found=$(corpus_files "$name")
        [[ $found != *$'\n'* ]] || die "$CORPUS has several $name; name a folder with one"
        [[ -z $found ]] || break
    done
    printf %s "$found"
}

unpacked() {
    case $1 in
        *.xz) xz -dc "$1" ;;
        *.gz) gzip -dc "$1" ;;
        *) cat "$1" ;;
    esac
}

prepare() {
    mkdir -p "$TASK"
    unpacked "$TRAIN" >"$TASK/train"
    unpacked "$DEV" >"$TASK/dev"
    unpacked "$TEST" >"$TASK/test"
    awk -v most="$SUBSET" '
        { print }
        /[^ \t\r]/ { inside = 1; next }
        inside && ++n == most { exit }
        { inside = 0 }' "$TASK/train" >"$TASK/subset"
}

# system NAME DATA OPTION...
system() {
    logged HTag train "$TASK/$2" -o "$TASK/$1.tagger" "${@:3}"
    logged HTag eval "$TASK/$1.tagger" "$TASK/$SPLIT" >"$TASK/$1.scores"
}

learners() {
    system hmm train --learner hmm
    system perceptron train --learner perceptron --features "$FEATURES" --dev "$TASK/dev"
    system svm train --features "$FEATURES" --dev "$TASK/dev"
}

kernels() {
    system subset-linear subset --features "$FEATURES"
    system subset-poly2 subset --features "$FEATURES" --kernel poly --degree 2
}

# task NAME TRAIN DEV TEST
task() {
    local name
    TASK=$1
    TRAIN=$(only_file "$2")
    [[ -n $TRAIN ]] || return 0
    DEV=$(only_file "$3")
    TEST=$(only_file "$4")
    [[ -n $DEV && -n $TEST ]] || die "$CORPUS has $2, but not both $3 and $4"
    stage prepare "$TASK" "$SUBSET" "$(cat "$TRAIN" "$DEV" "$TEST" | cksum)"
    stage learners "$SPLIT" "$FEATURES"
    stage kernels
    for name in hmm perceptron svm subset-linear subset-poly2; do
        ROWS+=$(awk -v name="$TASK-$name" -v OFS='\t' '
            $1 == "accuracy" { print name, "accuracy", $2 }
            $1 == "entities" { for (k = 2; k <= 6; k += 2) print name, tolower($k), $(k + 1) }
        ' "$TASK/$name.scores")$'\n'
    done
}

enter_work "${ARGUMENTS[1]}"
ROWS=
task pos '*-ud-train.conllu' '*-ud-dev.conllu' '*-ud-test.conllu'
task ner esp.train esp.testa esp.testb
[[ -n $ROWS ]] || die "$CORPUS has neither *-ud-train.conllu nor esp.train"
write_results "${ROWS%$'\n'}"
