#!/usr/bin/env bash
# USAGE: tutorial.sh [options] CORPUS WORK
#
# The steps of the HTK Book's tutorial on CMU's AN4: from a flat start to tied triphones with 8
# Gaussians a state, decoding the test set at each size. HTK's own programs can run it too.
# CORPUS holds etc/ and wav/, or a tar archive of them. The result is WORK/results.tsv.
#
#   --programs FOLDER     take the H* tools from here (default: pyhmmk's)

source "$(dirname "$0")/steps.sh"

PROGRAMS=
parse_options PROGRAMS "$@"
((${#ARGUMENTS[@]} == 2)) || misused "name the corpus and a work folder"
[[ -z $PROGRAMS ]] || PROGRAMS=$(absolute "$PROGRAMS")
open_an4 "${ARGUMENTS[@]}"
[[ -z $PROGRAMS ]] || PATH=$PROGRAMS:$PATH STRICT=
TIERS=full MIXTURES="1 2 4 8" BEAM=250 SCORING=()
SYSTEMS="mono-1 $(printf 'tri-%s ' $MIXTURES)"

decode() {
    logged HBuild -t '<s>' '</s>' words loop.slf
    for system in $SYSTEMS; do
        recognise full/$system loop.slf test.scp full/$system/loop.mlf 1 -40
        recognise full/$system full/bigram.slf test.scp full/$system/bigram.mlf 15 0
    done
}

stage prepare "$(fingerprint "$ROOT" '*')" "$PROGRAMS"
stage train_monophones
stage train_triphones
stage decode
write_results "$(
    for system in $SYSTEMS; do
        for grammar in loop bigram; do
            printf '%s\tword_error\t%s\n' $system-$grammar "$(error_rate full/$system/$grammar.mlf)"
        done
    done
)"
