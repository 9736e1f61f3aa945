#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# Williams' 20 letters in UJI Pen Characters (thesis, section 4.3.2), from raw x, y and velocities.
# CORPUS is ujipenchars2.txt or its folder, tested on its official split; or the folder of version
# 1's UJIpenchars-w01 ... files, tested on each third of the writers in turn.
#

source "$(dirname "$0")/../pen.sh"

start_recipe "" "$@"
if [[ -f $CORPUS ]]; then
    SOURCES=("$CORPUS")
elif [[ -n $(corpus_files 'ujipenchars2.txt*') ]]; then
    find_sources 'ujipenchars2.txt*'
else
    find_sources 'UJIpenchars-w[0-9]*'
fi
enter_work "${ARGUMENTS[1]}"

features() { pen_features "${SOURCES[@]}" --raw; }

lists() {
    awk -F '\t' '$2 ~ /^[abcdeghlmnopqrsuvwyz]$/' samples.tsv >letters.tsv
    if cut -f 3 letters.tsv | grep '^tst_' >/dev/null; then
        echo official >folds
        awk -F '\t' '{ print ($3 ~ /^tst_/ ? "test\t" : "train\t") $1 }' letters.tsv | write_fold official
        return
    fi
    echo fold{1,2,3} >folds
    for fold in 1 2 3; do hold_out_writers 3 $fold <letters.tsv | write_fold fold$fold; done
}

stage features "$(cksum "${SOURCES[@]}" | cut -d ' ' -f 1,2)"
stage lists
run_grid $(<folds)
