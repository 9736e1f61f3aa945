#!/usr/bin/env bash
# USAGE: run.sh [options] CORPUS WORK
#
# Phone recognition: EM against large-margin models with one state a phone, and ML against MMI,
# MPE and neural nets for tied cross-word triphones. Sizes, stopping and decoding weights are chosen
# on the development speakers. The result is WORK/results.tsv, and each system's test.mlf is kept.
# CORPUS is as for broad-phones. TIMIT's 61 phones are trained as 48 and scored as 39.
#
#   --components "n..."   sizes of the one-state models (default: 1 2 4 8)
#   --mixtures "n..."     Gaussians a state to try for the triphones (default: 2 4 8 16)
#   --criteria "name..."  any of mmi, bmmi (boosted), mpe and mpfe (default: mmi bmmi mpe)

source "$(dirname "$0")/../speech.sh"
source "$(dirname "$0")/../hybrid.sh"
source "$(dirname "$0")/../timit.sh"

COMPONENTS="1 2 4 8" MIXTURES="2 4 8 16" CRITERIA="mmi bmmi mpe"
parse_options "COMPONENTS MIXTURES CRITERIA $HYBRID_OPTIONS" "$@"
((${#ARGUMENTS[@]} == 2)) || misused "name the corpus and a work folder"
for size in $COMPONENTS $MIXTURES; do require_counts size; done
require_criteria
[[ -d ${ARGUMENTS[0]} ]] || die "${ARGUMENTS[0]} is not a folder"
CORPUS=$(absolute "${ARGUMENTS[0]}")
enter_work "${ARGUMENTS[1]}"
choose_hybrids
open_corpus '*.phn'

# Lee and Hon's folding, for training and then for scoring.
CLASSES="uw uw ux;er er axr;ax ax ax-h;m m em;n n nx;ng ng eng;hh hh hv;cl pcl tcl kcl;\
vcl bcl dcl gcl;sil sil h# pau;- q$(printf ';%s %s' $(printf '%s\n' aa ae ah ao aw ay b ch d dh dx eh \
    el en epi ey f g ih ix iy jh k l ow oy p r s sh t th uh v w y z zh | sed p))"
FOLDING="sil cl sil vcl sil epi l el n en sh zh aa ao ih ix ah ax"
QUALIFIERS=_Z SCP=train.scp BEAM=120 HYBRID_BEAM=45

lists() {
    awk -F '\t' '{ print "mfc/" $1 ".mfc" >($2 ".scp") }' utterances.tsv
    [[ -s train.scp && -s dev.scp && -s test.scp ]] || die "a train, dev or test set is empty"
    cp labels.mlf words.mlf
    awk 'NF == 3 { print $3 }' labels.mlf | sort -u >words
    grep -vx sil words >phones
    { sed 's/.*/& &/' words && printf '%s [] \n' '<s>' '</s>'; } >dict
    { cat words && printf '%s\n' '<s>' '</s>'; } >words-and-ends
    sed 's/\.mfc$/.lab/' train.scp >labels.scp
    logged HLStats -b bigram.arpa -o -s '<s>' '</s>' -I labels.mlf -S labels.scp words
    logged HBuild -n bigram.arpa -s '<s>' '</s>' words-and-ends bigram.slf
    printf '%s\n' 'FORCECXTEXP = T' 'ALLOWXWRDEXP = T' >decode.cfg
}

# frame_error RESULT: the percentage of frames whose folded phone is wrong.
frame_error() {
    awk -v folding="$FOLDING" '
        BEGIN { for (i = split(folding, pair, " "); i; i -= 2) folded[pair[i]] = pair[i - 1] }
        /^"/ { name = $0; sub(/.*\//, "", name); sub(/\.[a-z]*"$/, "", name) }
        NF >= 3 {
            phone = $3 in folded ? folded[$3] : $3
            if (NR == FNR) { own[name] = own[name] " " int($1 / 1e5 + 0.5) " " int($2 / 1e5 + 0.5) " " phone; next }
            if (name != current) {
                split("", truth)
                for (i = split(own[current = name], row, " "); i; i -= 3)
                    for (t = row[i - 2]; t < row[i - 1]; t++) truth[t] = row[i]
            }
            for (t = $1 / 1e5; t < $2 / 1e5; t++) if (t in truth) { total++; wrong += truth[t] != phone }
        }
        END { printf "%.2f\n", 100 * wrong / total }' labels.mlf "$1"
}

# evaluate SYSTEM "SCALE..." "PENALTY..." [HVITE OPTION...]
evaluate() {
    local scale penalty
    tune "$1" bigram.slf dev.scp "${@:2}"
    read -r _ scale penalty <"$1/tuned"
    recognise "$1" bigram.slf test.scp "$1/test.mlf" "$scale" "$penalty" "${@:4}"
}

# from_segments SYSTEM PROTO_OPTION...: a model for each phone, from the labels' times.
from_segments() {
    logged pyhmmk proto "${@:2}" -S train.scp -o "$1/proto"
    logged HInit --all -I labels.mlf -S train.scp -M "$1" "$1/proto"
    logged HRest --all -i 6 -I labels.mlf -S train.scp -H "$1/hmmdefs" "$1/hmmlist"
}

train_large_margin() {
    local MEASURE=frame_error size objective system
    for size in $COMPONENTS; do
        from_segments "em-$size" --states 1 --mixtures "$size" --covariance full
        evaluate "em-$size" "2 4 6" 0
        for objective in frame utterance; do
            system=$objective-margin-$size
            mkdir -p "$system" && cp "em-$size"/hmm{defs,list} "$system"
            logged HLargeMargin --objective $objective -I labels.mlf -S train.scp --held-out dev.scp \
                -H "$system/hmmdefs" -o "$system/scorer.safetensors" "$system/hmmlist"
            evaluate "$system" "0.5 1 2" 0 --scorer "$system/scorer.safetensors"
        done
    done
}

train_triphones() {
    awk 'function flush(i) {
             for (i = 1; i <= n; i++)
                 print phone[i] == "sil" ? "sil" : (i > 1 ? phone[i - 1] "-" : "") phone[i] (i < n ? "+" phone[i + 1] : "")
             n = 0
         }
         NF == 3 { if (!n || $3 != "sil" || phone[n] != "sil") phone[++n] = $3; next }
         { flush(); print }' labels.mlf >triphones.mlf
    MLF=triphones.mlf
    : >empty.led
    logged HLEd -n seen -i /dev/null -I $MLF -S labels.scp empty.led
    awk 'NR == FNR { context[NR] = $1; n = NR; next }
         { for (l = 0; l <= n; l++) for (r = 0; r <= n; r++)
               print (l ? context[l] "-" : "") $1 (r ? "+" context[r] : "") }
         END { print "sil" }' words phones >wanted
    from_segments mono --states 3
    logged HCompV -f 0.01 -S train.scp -M mono mono/proto
    cat mono/vFloors >>mono/hmmdefs
    clone_triphones mono untied seen phones
    reestimate untied 2
    tie_states untied tri-1 wanted phones 750
    reestimate tri-1 2
    grow_mixtures tri $MIXTURES
}

ML_SYSTEMS=$(printf 'tri-%s ' $MIXTURES)
evaluate_triphones() { for system in $ML_SYSTEMS; do evaluate "$system" "9 12 15" "0 8"; done; }

train_sequences() {
    local start criterion options
    start=$(best_of $ML_SYSTEMS)
    MLF=triphones.mlf
    for criterion in $CRITERIA; do
        # MPE's counts are smaller than MMI's, and an hour of speech gives each Gaussian few.
        options=(--scale 0.07)
        [[ $criterion != mpe ]] || options=(--scale 0.05 --i-smoothing 10 --tau 2)
        sharpen "$start" "$criterion" "$criterion" "${options[@]}" --beam 8 --held-out dev.scp
        evaluate "$criterion" "9 12 15" "0 8"
    done
}

train_hybrids() {
    local start system
    start=$(best_of $ML_SYSTEMS)
    MLF=triphones.mlf
    recordings dev.scp >dev-audio.scp
    rm -f "$start/stack.safetensors"
    for system in $HYBRIDS; do
        train_hybrid "$start" "$system" --held-out dev-audio.scp
        evaluate_hybrid "$system" "$system" "2 3 4" "0 2 -2"
    done
}

stage utterances "$(fingerprint corpus/ '*')" "$CLASSES" "$CORE_SPEAKERS"
stage features "$(mfcc_config)"
stage lists
# A corpus with 39 phones has been folded already, in its own way.
grep -qx ix words || FOLDING=""
# Silence is not scored.
SCORING=(-e '???' sil)
[[ -z $FOLDING ]] || SCORING=($(printf ' -e %s %s' $FOLDING) "${SCORING[@]}")
stage train_large_margin "$COMPONENTS"
stage train_triphones "$MIXTURES"
stage evaluate_triphones
stage train_sequences "$CRITERIA"
stage train_hybrids "$HYBRIDS" "$NET_PASSES"

# rows NAME SYSTEM
rows() {
    printf '%s\tframe_error\t%s\n' "$1" "$(frame_error "$2/test.mlf")"
    printf '%s\tphone_error\t%s\n' "$1" "$(error_rate "$2/test.mlf")"
    [[ $1 == "$2" ]] || { mkdir -p "$1" && cp "$2/test.mlf" "$1"; }
}
write_results "$(
    for size in $COMPONENTS; do
        for system in {em,frame-margin,utterance-margin}-$size; do rows "$system" "$system"; done
    done
    for system in $ML_SYSTEMS $CRITERIA; do rows "$system" "$system"; done
    for system in $HYBRIDS; do rows "$system" "$system" && time_rows "$system" "$system"; done
    rows best-ml "$(best_of $ML_SYSTEMS)"
    [[ -z $CRITERIA ]] || rows best-sequence "$(best_of $CRITERIA)"
    [[ -z $HYBRIDS ]] || rows best-hybrid "$(best_of $HYBRIDS)"
)"
