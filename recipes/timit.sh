# Corpora in TIMIT's layout, linked as `corpus`. CLASSES maps their phones to labels: groups parted
# by semicolons, each a label and then its phones. The label - leaves a phone out.

CORE_SPEAKERS="mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 \
mbpm0 mklt0 fnlp0 mcmj0 mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0"

# Rows of name, set, labels and audio. TIMIT's names recur, so ours begin with the folder's.
utterances() {
    find -L corpus/ -type f ! -name '._*' | sort >files
    awk -v core_speakers="$CORE_SPEAKERS" -v OFS='\t' '
        { base = tolower($0); sub(/\.[^.\/]*$/, "", base) }
        tolower($0) ~ /\/speakers\.tsv$/ {
            while ((getline row <$0) > 0) {
                sub(/\r$/, "", row)
                n = split(tolower(row), field, " ")
                if (field[n] ~ /^(train|dev|test)$/) listed[field[1]] = field[n]
            }
        }
        tolower($0) ~ /\.(wav|sph|flac|ogg)$/ { audio[base] = $0 }
        tolower($0) ~ /\.phn$/ && base !~ /\/sa[12]$/ { bases[++total] = base; labels[base] = $0 }
        END {
            for (i = 1; i <= total; i++) {
                n = split(bases[i], part, "/")
                name[i] = part[n - 1] "_" part[n]
                gsub(/[^a-z0-9]/, "_", name[i])
                for (j = 1; j < n; j++) if (part[j] ~ /^(train|dev|test)$/) set[i] = part[j]
                for (j = 1; j < n; j++) if (part[j] in listed) { set[i] = listed[part[j]]; break }
                is_core[i] = index(" " core_speakers " ", " " part[n - 1] " ")
                if (is_core[i] && !seen[part[n - 1]]++) n_core++
                if (!(bases[i] in audio)) fault = labels[bases[i]] " has no recording beside it"
                if (taken[name[i]]++) fault = "two utterances are named " name[i]
                if (!set[i]) fault = labels[bases[i]] " is in no TRAIN or TEST folder, nor in speakers.tsv"
            }
            if (fault) { print fault > "/dev/stderr"; exit 1 }
            for (i = 1; i <= total; i++) {
                if (n_core == 24 && set[i] == "test" && !is_core[i]) set[i] = "dev"
                print name[i], set[i], labels[bases[i]], audio[bases[i]]
            }
        }' files >utterances.tsv
    awk -F '\t' -v classes="$CLASSES" '
        BEGIN {
            for (i = split(classes, rows, ";"); i; i--)
                for (j = split(rows[i], phones, " "); j > 1; j--) class[phones[j]] = phones[1]
            print "#!MLF!#"
        }
        {
            print "\"*/" $1 ".lab\""
            for (line = 1; (getline row <$3) > 0; line++) {
                gsub(/^\357\273\277|\r/, "", row)
                if (!split(tolower(row), field, " ")) continue
                if (!(field[3] in class) || field[1] field[2] !~ /^[0-9]+$/) {
                    print $3 ":" line ": expected two sample numbers and a TIMIT phone: " row > "/dev/stderr"
                    exit 1
                }
                if (class[field[3]] != "-")
                    printf "%.0f %.0f %s\n", 625 * field[1], 625 * field[2], class[field[3]]
            }
            close($3)
            print "."
        }' utterances.tsv >labels.mlf
}

# The labels assume 16 kHz; another rate gets a warning.
features() {
    { mfcc_config | sed "s/MFCC_0_D_A/&${QUALIFIERS:-}/"; echo "SOURCERATE = 625"; } >code.cfg
    awk -F '\t' '{ print "\"" $4 "\" mfc/" $1 ".mfc" }' utterances.tsv >code.scp
    logged HCopy -C code.cfg -S code.scp
}
