from pyhmmk.errors import unknown_listing


def test_unknown_names_get_a_suggestion_and_a_place():
    text = unknown_listing(["sevn", "q"], ["seven"], {"sevn": "a.lab", "q": "b.lab"})
    assert text == "sevn (did you mean seven?) in a.lab, q in b.lab"
