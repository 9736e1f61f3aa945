from pyhmmk.formats.arpa import read_arpa


def test_a_form_feed_is_a_blank_line(tmp_path):
    (tmp_path / "lm").write_text("\\data\\\nngram 1=1\n\\1-grams:\n-1 a\n\f\n\\end\\\n")
    assert read_arpa(tmp_path / "lm").words == ["a"]
