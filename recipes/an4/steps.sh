# From AN4's files to tied triphones, by HTK's commands alone. Each of TIERS gets its own systems:
# `full` from all the training speakers, and `held` from all but those of dev.scp.

source "$(dirname "${BASH_SOURCE[0]}")/../speech.sh"

# open_an4 CORPUS WORK
open_an4() {
    [[ -d $1 ]] || die "$1 is not a folder"
    CORPUS=$(absolute "$1")
    enter_work "$2"
    open_corpus an4.dic
    ROOT=$(find -L corpus/ -name an4.dic | sed -n '1s|/etc/an4.dic$||p')
}

prepare() {
    { mfcc_config | sed 's/MFCC_0_D_A/&_Z/'; } >code.cfg
    echo "FORCECXTEXP = T" >decode.cfg
    awk 'NF { word = $1; sub(/\(.*/, "", word); $1 = ""; print word tolower($0) }' \
        "$ROOT/etc/an4.dic" >lexicon
    cut -d ' ' -f 1 lexicon | sort -u >words
    cut -d ' ' -f 2- lexicon | tr ' ' '\n' | sort -u >phones
    # A pause may follow any word.
    { sed 's/$/ sp/' lexicon && printf '%s [] sil\n' '<s>' '</s>'; } | sort -s -k 1,1 >dict
    cat "$ROOT"/etc/an4_{train,test}.transcription | awk '
        BEGIN { print "#!MLF!#" }
        NF {
            gsub(/<\/?s>|[()]/, "")
            print "\"*/" $NF ".lab\""
            for (i = 1; i < NF; i++) print $i
            print "."
        }' >words.mlf
    cat "$ROOT"/etc/an4_{train,test}.fileids |
        awk -F / -v root="$ROOT" 'NF { printf "\"%s/wav/%s.wav\" mfc/%s.mfc\n", root, $0, $NF }' >code.scp
    mkdir -p mfc held full
    logged HCopy -C code.cfg -S code.scp
    awk -F / 'NF { print "mfc/" $NF ".mfc" }' "$ROOT/etc/an4_test.fileids" >test.scp
    awk -F / 'NF {
        if (!($2 in number)) number[$2] = ++n_speakers
        print "mfc/" $NF ".mfc" >"full/train.scp"
        print "mfc/" $NF ".mfc" >(number[$2] % 6 ? "held/train.scp" : "dev.scp")
    }' "$ROOT/etc/an4_train.fileids"
    { cat words && printf '%s\n' '<s>' '</s>'; } >words-and-ends
    for tier in $TIERS; do
        sed 's/\.mfc$/.lab/' $tier/train.scp >$tier/labels.scp
        logged HLStats -b $tier/bigram.arpa -o -s '<s>' '</s>' -I words.mlf -S $tier/labels.scp words
        logged HBuild -n $tier/bigram.arpa -s '<s>' '</s>' words-and-ends $tier/bigram.slf
    done
}

train_monophones() {
    printf '%s\n' EX 'IS sil sil' 'DE sp' >expand.led
    logged HLEd -l '*' -d dict -i flat.mlf expand.led words.mlf
    { cat phones && echo sil; } >phones-and-sil
    for tier in $TIERS; do
        SCP=$tier/train.scp MLF=flat.mlf
        flat_start $tier/flat phones-and-sil
        reestimate $tier/flat 4
        # sp is a copy of sil that shares its states and can be skipped.
        sed '1,/^~h "sil"/d; /<ENDHMM>/q' $tier/flat/hmmdefs | sed '1s/^/~h "sp"\n/' >$tier/flat/sp
        cat $tier/flat/sp >>$tier/flat/hmmdefs
        echo sp >>$tier/flat/hmmlist
        edit_models $tier/flat $tier/mono-1 <<END
AT 2 4 0.2 {(sil,sp).transP}
AT 4 2 0.2 {(sil,sp).transP}
AT 1 5 0.7 {sp.transP}
TI pause2 {(sil,sp).state[2]}
TI pause3 {(sil,sp).state[3]}
TI pause4 {(sil,sp).state[4]}
END
        for _ in 1 2; do
            MLF=$tier/phones.mlf
            logged HVite -a -m -b '</s>' -o SWT -y lab -l '*' -t 250 250 2000 -I words.mlf -S $SCP \
                -H $tier/mono-1/hmmdefs -i $MLF $STRICT dict $tier/mono-1/hmmlist
            reestimate $tier/mono-1 2
        done
    done
}

train_triphones() {
    printf '%s\n' 'WB sp' 'WB sil' TC >triphones.led
    echo TC >triphones.ded
    logged HDMan -b sp -g triphones.ded -n needed triphones.dict dict
    for tier in $TIERS; do
        SCP=$tier/train.scp MLF=$tier/triphones.mlf
        logged HLEd -n $tier/seen -l '*' -i $MLF triphones.led $tier/phones.mlf
        sort -u needed $tier/seen phones >$tier/wanted
        clone_triphones $tier/mono-1 $tier/untied $tier/seen phones
        reestimate $tier/untied 2
        tie_states $tier/untied $tier/tri-1 $tier/wanted phones 350
        reestimate $tier/tri-1 3
        grow_mixtures $tier/tri $MIXTURES
    done
}
