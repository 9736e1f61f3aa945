#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# Williams' Character Trajectories (thesis, section 4.3.1): velocities and force, averaged down to
# ten frames. CORPUS is the .mat file, or its folder.
#
#   --folds n       test on this many fifths of each letter in turn, and pool the errors (default: 1)

source "$(dirname "$0")/../pen.sh"

FOLDS=1 EXTRAS="ml-forward cll-forward margin-forward margin-cv"  # all lengths are equal
EXTRAS="$EXTRAS $(echo {cll,margin}-thesis-F{7,15,30})"
start_recipe FOLDS "$@"
[[ $FOLDS == [1-5] ]] || misused "the folds must be 1 to 5, not '$FOLDS'"
find_sources '*.mat*'
((${#SOURCES[@]} == 1)) || die "$CORPUS has several .mat files; name one"
enter_work "${ARGUMENTS[1]}"

features() { pen_features "${SOURCES[0]}" --raw --channels recorded --segments 10; }

lists() {
    for fold in 1 2 3 4 5; do
        awk -F '\t' -v fold=$fold '{ print (++n[$2] % 5 == fold - 1 ? "test\t" : "train\t") $1 }' \
            samples.tsv | write_fold fold$fold
    done
}

stage features "$(cksum "${SOURCES[@]}" | cut -d ' ' -f 1,2)"
stage lists
run_grid $(seq -f fold%g "$FOLDS")
