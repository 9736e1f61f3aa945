# What the pen recipes add to the grid.

source "$(dirname "${BASH_SOURCE[0]}")/grid.sh"

# find_sources PATTERN: set the array SOURCES to the corpus's files with such a name.
find_sources() {
    local file
    SOURCES=()
    while IFS= read -r file; do SOURCES+=("$file"); done < <(corpus_files "$1")
    ((${#SOURCES[@]})) || die "$CORPUS has no file like $1"
}

# pen_features WORD...: make labels.mlf, and samples.tsv with rows of file, label and writer.
pen_features() {
    logged pyhmmk features "$@" -o data
    cp data/labels.mlf labels.mlf
    sed '1d; s|^[^	]*/features/|data/features/|' data/groups.tsv | tr -d '"\r' >samples.tsv
}

# hold_out_writers N K: from rows of samples.tsv, lines for `write_fold` that test every Nth writer,
# starting with the Kth to appear.
hold_out_writers() {
    awk -F '\t' -v n="$1" -v k="$2" '
        !($3 in number) { number[$3] = n_writers++ }
        { print (number[$3] % n == k - 1 ? "test\t" : "train\t") $1 }'
}
