import re

from hypothesis import given, settings
from hypothesis import strategies as st

from pyhmmk.formats.masks import mask_capture, matches


@settings(max_examples=400)
@given(st.text("ab*?%", max_size=6), st.text("ab%", max_size=7))
def test_agrees_with_regular_expressions(pattern, text):
    plain = pattern.replace("?", ".").replace("*", ".*")
    assert matches(pattern, text) == bool(re.fullmatch(plain, text))
    found = re.fullmatch(plain.replace("%", "(.)"), text)
    assert mask_capture(pattern, text) == ("".join(found.groups()) if found else None)


def test_stars_take_as_much_as_they_can():
    assert mask_capture("*/%%*", "ab/cd/ef_gh.rec") == "ef"
    assert mask_capture("*_%*_%*", "ef_gh_ij_kl.rec") == "ik"


def test_many_stars_do_not_backtrack():
    assert not matches("*b" + "*a" * 60 + "*", "a" * 500)
    assert not matches("*a" * 60 + "*b*", "a" * 500)
