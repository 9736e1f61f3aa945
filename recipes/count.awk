# awk -f count.awk LABELS.mlf POSTERIORS.tsv
# Prints `correct=n,total=n` for HClassify's table. Its rows follow each file's labels in order.

function stem(path) {
    gsub(/"/, "", path)
    sub(/.*\//, "", path)
    sub(/\.[^.]*$/, "", path)
    return path
}

function fail(cause) {
    print FILENAME ": " cause > "/dev/stderr"
    failed = 1
    exit 1
}

NR == FNR {
    if (FNR == 1 || $0 == ".") file = ""
    else if (file == "") file = stem($0)
    else {
        gsub(/"/, "", $NF)
        truth[file, ++n_labels[file]] = $NF ""
    }
    next
}

FNR > 1 {
    n_columns = split($0, column, "\t")
    file = stem(column[1])
    for (i = 5; i <= n_columns; i++)
        if (column[i] !~ /^[0-9]/) fail("a posterior of " file " is " column[i])
    correct += truth[file, ++n_rows[file]] == column[4] ""
    total++
}

END {
    if (failed) exit 1
    for (file in n_rows)
        if (n_rows[file] != n_labels[file])
            fail(file " has " n_labels[file] + 0 " labels, but " n_rows[file] " results")
    print "correct=" correct + 0 ",total=" total + 0
}
