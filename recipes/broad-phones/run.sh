#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# Classify labelled segments of speech into six broad phone classes (thesis, section 4.2.2).
# CORPUS is a folder, or holds a tar archive, of 16 kHz recordings with .phn files beside them.
# Either it is TIMIT, with TRAIN and TEST folders, or its speakers.tsv has rows that begin with a
# speaker's folder name and end with train, dev or test. The SA sentences are left out.
#
#   --split name    test (the default; TIMIT's core test set) or dev (its other test speakers)
#   --whiten yes|no PCA whitening, as in the thesis (default: no)

source "$(dirname "$0")/../grid.sh"
source "$(dirname "$0")/../timit.sh"

SPLIT=test WHITEN=no STATES="3 5" MIXTURES=2 EXTRAS_AT=3x2
start_recipe "SPLIT WHITEN" "$@"
require_choice SPLIT test dev
require_choice WHITEN yes no
enter_work "${ARGUMENTS[1]}"
open_corpus '*.phn'

# Table 4.1, with `sil` for corpora that have no closures. The glottal stop is left out.
CLASSES="VS aa ae ah ao aw ax ax-h axr ay eh er ey ih ix iy ow oy uh uw ux el l r w y;\
NF em en eng m n ng nx dx;SF s z sh zh ch jh;WF v f dh th hh hv;ST b d g p t k;\
CL bcl dcl gcl pcl tcl kcl epi pau h# sil;- q"

lists() {
    awk -F '\t' -v wanted="$SPLIT" '
        $2 == "train" { print "train\tmfc/" $1 ".mfc" }
        $2 == wanted { print "test\tmfc/" $1 ".mfc" }' utterances.tsv | write_fold "$SPLIT"
    [[ $WHITEN == no ]] || whiten_fold "$SPLIT"
}

stage utterances "$(fingerprint corpus/ '*')" "$CLASSES" "$CORE_SPEAKERS"
stage features "$(mfcc_config)"
stage lists "$SPLIT" "$WHITEN"
run_grid "$SPLIT"
