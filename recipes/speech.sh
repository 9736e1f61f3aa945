# What the continuous-speech recipes share. A system is a folder with hmmdefs and hmmlist, and is
# decoded with decode.cfg. SCP and MLF name the training files and their labels.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

STRICT=--strict  # empty for HTK's own HVite, which lacks the option

# Broad classes of ARPAbet phones, TIMIT's included, for the decision trees.
PHONE_CLASSES="vowel aa ae ah ao aw ax ay eh er ey ih ix iy ow oy uh uw
front_vowel ae eh ey ih ix iy
central_vowel ah ax er
back_vowel aa ao ow uh uw
high_vowel ih ix iy uh uw
mid_vowel ah ax eh er ey ow
low_vowel aa ae ao aw ay
rounded ao ow oy uh uw w
ends_front ay ey iy oy y
ends_back aw ow uw w
diphthong aw ay ey ow oy
stop b d g k p t dx
voiced_stop b d g dx
unvoiced_stop k p t
nasal m n ng en
fricative dh f hh s sh th v z zh
sibilant ch jh s sh z zh
weak_fricative dh f th v
liquid l el r er
lateral l el
rhotic r er
glide w y
labial b f m p v w
dental dh th
alveolar d dx l el n en s t z
palatal ch jh sh y zh
velar g k ng
unvoiced ch f hh k p s sh t th
voiced_obstruent b d dh g jh v z zh
quiet sil cl vcl epi"

# reestimate SYSTEM PASSES: Baum-Welch, in place.
reestimate() {
    local pass
    for ((pass = 0; pass < $2; pass++)); do
        logged HERest -T 1 -m 0 -t 250 250 2000 -I "$MLF" -S "$SCP" -s "$1/stats" -H "$1/hmmdefs" \
            "$1/hmmlist" | grep 'average log prob'
    done
}

# edit_models FROM TO: apply the HHEd script on stdin.
edit_models() {
    mkdir -p "$2"
    cp "$1/hmmlist" "$2/hmmlist"
    cat >"$2/edit.hed"
    logged HHEd -B -H "$1/hmmdefs" -w "$2/hmmdefs" "$2/edit.hed" "$1/hmmlist"
}

# flat_start SYSTEM PHONE_LIST: every phone gets the mean and variance of all the data.
flat_start() {
    local phone
    logged pyhmmk proto --states 3 -S "$SCP" -o "$1/proto"
    logged HCompV -m -f 0.01 -S "$SCP" -M "$1" "$1/proto"
    {
        sed '/^~h/,$d' "$1/proto"
        cat "$1/vFloors"
        while read -r phone; do
            echo "~h \"$phone\""
            sed '1,/^~h/d' "$1/proto"
        done <"$2"
    } >"$1/hmmdefs"
    cp "$2" "$1/hmmlist"
}

# clone_triphones FROM TO SEEN_LIST PHONE_LIST: copies that share their phone's transitions.
clone_triphones() {
    {
        echo "CL $3"
        sed 's/.*/TI T_& {(&,*-&+*,&+*,*-&).transP}/' "$4"
    } | edit_models "$1" "$2"
    cp "$3" "$2/hmmlist"
}

# tie_states FROM TO WANTED_LIST PHONE_LIST GAIN: cluster by trees, and add the unseen triphones.
tie_states() {
    {
        echo "RO 100 $1/stats"
        { echo "$PHONE_CLASSES" && sed 's/.*/only_& &/' "$4"; } | awk '{
            left = right = ""
            for (i = 2; i <= NF; i++) { left = left "," $i "-*"; right = right ",*+" $i }
            printf "QS L_%s {%s}\nQS R_%s {%s}\n", $1, substr(left, 2), $1, substr(right, 2)
        }'
        for state in 2 3 4; do
            sed "s/.*/TB $5 &_s${state}_ {(&,*-&+*,&+*,*-&).state[$state]}/" "$4"
        done
        printf '%s\n' "AU $3" "CO $2/hmmlist" "ST $2/trees"
    } | edit_models "$1" "$2"
}

# grow_mixtures PREFIX SIZE...: from PREFIX-1, the systems PREFIX-SIZE, each from the one before.
grow_mixtures() {
    local size previous=1
    for size in "${@:2}"; do
        ((size > previous)) || continue
        echo "MU $size {*.state[2-4].mix}" | edit_models "$1-$previous" "$1-$size"
        reestimate "$1-$size" 4
        previous=$size
    done
}

# require_criteria: each of CRITERIA must be one that `sharpen` takes.
require_criteria() {
    local criterion
    for criterion in $CRITERIA; do require_choice criterion mmi bmmi mpe mpfe; done
}

# sharpen FROM TO CRITERION [HDISC OPTION...]: bmmi is boosted MMI.
sharpen() {
    local criterion=(--criterion "$3")
    [[ $3 != bmmi ]] || criterion=(--criterion mmi --boost 0.1)
    logged HDisc -B "${criterion[@]}" "${@:4}" -I "$MLF" -S "$SCP" -H "$1/hmmdefs" -M "$2" "$1/hmmlist"
    cp "$1/hmmlist" "$2"
}

# recognise SYSTEM NETWORK SCRIPT RESULT SCALE PENALTY [HVITE OPTION...]
# HResults would not count a file that has no result, so none may be skipped.
recognise() {
    logged HVite $STRICT -C decode.cfg -t "$BEAM" "$BEAM" $((20 * BEAM)) -s "$5" -p "$6" -w "$2" \
        -H "$1/hmmdefs" -S "$3" -l '*' -i "$4" "${@:7}" dict "$1/hmmlist"
}

# error_rate RESULT: the percentage of words wrong, against words.mlf, with SCORING's options.
error_rate() {
    HResults ${SCORING[@]+"${SCORING[@]}"} -I words.mlf words "$1" \
        2> >(grep -v 'references have no result' >&2) |  # those are of the other splits
        awk -F '[][=,]' '/^WORD:/ { printf "%.2f\n", 100 * ($8 + $10 + $12) / $14 }'
}

# tune SYSTEM NETWORK SCRIPT "SCALE..." "PENALTY..." [HVITE OPTION...]
# Writes SYSTEM/tuned: the lowest error on the script's files, with its scale and penalty. The scale
# is chosen first, with the first penalty.
tune() {
    local scale penalty
    : >"$1/trials"
    trial() {
        recognise "$1" "$2" "$3" "$1/dev.mlf" "$scale" "$penalty" "${@:6}"
        echo "$("${MEASURE:-error_rate}" "$1/dev.mlf") $scale $penalty" >>"$1/trials"
    }
    penalty=${5%% *}
    for scale in $4; do trial "$@"; done
    read -r _ scale _ < <(sort -s -n -k 1,1 "$1/trials")
    for penalty in $5; do [[ $penalty == "${5%% *}" ]] || trial "$@"; done
    sort -s -n -k 1,1 "$1/trials" | sed -n 1p >"$1/tuned"
}

# best_of SYSTEM...: the first of those with the lowest tuned error.
best_of() {
    local system
    for system; do echo "$(cut -d ' ' -f 1 "$system/tuned") $system"; done |
        sort -s -n -k 1,1 | sed -n '1s/.* //p'
}
