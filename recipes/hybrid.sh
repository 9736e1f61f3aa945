# The hybrid stages of the continuous-speech recipes, which need PyTorch. Source speech.sh first.

MORE_HELP='  --hybrids "name..."   tdnn is the default net (the default, where PyTorch is installed).
                        senones-N and monophones-N are sigmoid nets of N layers, pre-trained if
                        the name ends in -rbm. ablations stands for a table of all of these.
  --net-passes n        passes over the data for every net (default: as in HHybrid)
  --device name         where to train them, such as cuda (default: cpu)
'
ABLATIONS="tdnn senones-1 senones-1-rbm senones-3 senones-3-rbm senones-5 senones-5-rbm monophones-3-rbm"
HYBRIDS=auto NET_PASSES="" DEVICE=cpu
HYBRID_OPTIONS="HYBRIDS NET_PASSES DEVICE"

# choose_hybrids: settle HYBRIDS, before the long work starts.
choose_hybrids() {
    local name
    if [[ $HYBRIDS == auto ]]; then
        HYBRIDS=tdnn
        if [[ $DEVICE == cpu ]] && ! HHybrid check >/dev/null 2>&1; then
            echo "no hybrids will be trained, since PyTorch is not installed" >&2
            HYBRIDS=""
        fi
    fi
    HYBRIDS=${HYBRIDS/ablations/$ABLATIONS}
    for name in $HYBRIDS; do
        [[ $name =~ ^(tdnn|(senones|monophones)-[1-9](-rbm)?)$ ]] || misused "no hybrid is called $name"
    done
    [[ -z $NET_PASSES ]] || require_counts NET_PASSES
    [[ -z $HYBRIDS ]] || HHybrid check --device "$DEVICE" >/dev/null || exit
}

# recordings SCRIPT: the same utterances as recordings, which keep their feature files' names.
recordings() {
    awk -F '"' 'NR == FNR { audio[substr($3, 2)] = $2; next } { print "\"" $0 "=" audio[$0] "\"" }' \
        code.scp "$1"
}

# train_hybrid FROM TO [HHYBRID OPTION...]: the net that TO is named after, on FROM's alignments.
train_hybrid() {
    local name targets n_layers rbm stack=$1/stack.safetensors
    local common=(-C code.cfg -S "$2/train.scp" --device "$DEVICE" ${NET_PASSES:+-i "$NET_PASSES"})
    local options=(-B -I "$MLF" -H "$1/hmmdefs" -M "$2" -o "$2/net.safetensors" "${@:3}")
    name=$(basename "$2")
    IFS=- read -r targets n_layers rbm <<<"$name"
    mkdir -p "$2"
    recordings "$SCP" >"$2/train.scp"
    if [[ $rbm ]]; then
        # One stack serves every depth, since a layer does not depend on those above it.
        [[ -f $stack ]] || logged HHybrid pretrain "${common[@]}" --units 256 -o "$stack" \
            --layers "$(printf '%s\n' $HYBRIDS | sed -n 's/.*-\(.\)-rbm/\1/p' | sort | tail -n 1)"
        options+=(--from "$stack" --targets "$targets" --layers "$n_layers")
    elif [[ $name != tdnn ]]; then
        options+=(--preset dahl --units 256 --targets "$targets" --layers "$n_layers")
    fi
    logged HHybrid train "${common[@]}" "${options[@]}" "$1/hmmlist"
    cp "$1/hmmlist" "$2"
}

# timed FILE COMMAND...: leave its CPU seconds, as two numbers, in the file.
timed() {
    local TIMEFORMAT='%U %S'
    { time "${@:2}" 2>&3; } 3>&2 2>"$1"
}

# score_states SYSTEM SCRIPT: run the net once, for many searches. SYSTEM/scores.scp lists the scores.
score_states() {
    recordings "$2" >"$1/audio.scp"
    timed "$1/net_seconds" logged HHybrid forward --threads 1 -C code.cfg -S "$1/audio.scp" \
        -l "$1/scores" "$1/net.safetensors"
    sed "s|^mfc/|$1/scores/|; s|\.mfc\$|.llk|" "$2" >"$1/scores.scp"
}

# evaluate_hybrid TUNED TESTED "SCALE..." "PENALTY...": the systems' networks are beside them.
evaluate_hybrid() {
    local scale penalty BEAM=$HYBRID_BEAM
    score_states "$1" dev.scp
    tune "$1" "$1/../bigram.slf" "$1/scores.scp" "$3" "$4" --scores
    read -r _ scale penalty <"$1/tuned"
    score_states "$2" test.scp
    timed "$2/search_seconds" recognise "$2" "$2/../bigram.slf" "$2/scores.scp" "$2/test.mlf" \
        "$scale" "$penalty" --scores --threads 1
    rm -r "$1/scores"
    rm -rf "$2/scores"
}

# time_rows NAME SYSTEM: whole programs on one thread, from the test recordings to their labels.
time_rows() {
    local part n_frames
    n_frames=$(HList -h -z -S test.scp | awk '$1 $2 == "NumSamples:" { n += $3 } END { print n }')
    for part in net search; do
        awk -v row="$1\t${part}_us_per_frame" -v n="$n_frames" \
            '{ printf "%s\t%.1f\n", row, 1e6 * ($1 + $2) / n }' "$2/${part}_seconds"
    done
}
