#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# The UCI pen digits, from raw x, y and velocities. CORPUS is the folder of pendigits-orig.tra and
# pendigits-orig.tes, which may be compressed.
#
#   --split name    test (the default: the .tes file) or dev (every third training writer)

source "$(dirname "$0")/../pen.sh"

SPLIT=test STATES="3 5 7" MIXTURES=2
start_recipe SPLIT "$@"
require_choice SPLIT test dev
find_sources '*-orig.tra*'
TRAINING=${SOURCES[0]}
find_sources '*-orig.tes*'
TESTING=${SOURCES[0]}
enter_work "${ARGUMENTS[1]}"

# copy FILE NAME: the samples are named after it. UCI's own files are in the old .Z format.
copy() { if [[ $1 == *.[Zz] ]]; then gzip -dc <"$1" >"$2"; else cat "$1" >"$2"; fi; }

features() {
    local training=train.txt testing=test.txt
    [[ $TRAINING != *.[xg]z ]] || training+=.${TRAINING##*.}
    [[ $TESTING != *.[xg]z ]] || testing+=.${TESTING##*.}
    copy "$TRAINING" $training
    copy "$TESTING" $testing
    pen_features $training $testing --raw
}

lists() {
    if [[ $SPLIT == dev ]]; then
        grep ^data/features/train samples.tsv | hold_out_writers 3 1 | write_fold dev
    else
        awk '{ print (/^data\/features\/train/ ? "train\t" : "test\t") $1 }' samples.tsv | write_fold test
    fi
}

stage features "$(cksum <"$TRAINING")" "$(cksum <"$TESTING")"
stage lists "$SPLIT"
run_grid "$SPLIT"
