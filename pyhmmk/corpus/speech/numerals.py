# ruff: noqa: SIM905
"""The likely English readings of numerals and signs, the likeliest first."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import product

UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen""".split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 1000}
ORDINALS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth",
    "nine": "ninth", "twelve": "twelfth",
}  # fmt: skip
# The unit and its hundredth, each as one and as several.
CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "\xa3": ("pound", "pounds", "penny", "pence"),
    "\u20ac": ("euro", "euros", "cent", "cents"),
    "\xa5": ("yen", "yen", "sen", "sen"),
}
SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
SIGNS = {
    "&": ["and"], "%": ["percent", "per cent"], "+": ["plus"], "@": ["at"], "\xa7": ["section"],
    "\xb0": ["degrees", "degree"], "\xa2": ["cents", "cent"],
} | {sign: [names[1], names[0]] for sign, names in CURRENCIES.items()}  # fmt: skip
MONTHS = frozenset(
    """january february march april may june july august september october november december
    jan feb aug sept oct nov dec""".split()
)
ROMAN = re.compile(r"(?=..)M{0,2}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})")
ROMAN_VALUES = dict(zip("IVXLCDM", (1, 5, 10, 50, 100, 500, 1000), strict=True))
WHOLE = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})"
AMOUNT = rf"{WHOLE}(?:\.[0-9]{{1,20}})?"
MONEY = rf"([{''.join(CURRENCIES)}])({AMOUNT})"
PLAIN_SIGNS = str.maketrans("\u2044\u2013", "/-")
MOST_DIGITS = 30


def readings(text: str) -> list[str]:
    """Each is words parted by blanks. There are none if this is not one numeral or sign."""
    if ROMAN.fullmatch(text):
        values = [ROMAN_VALUES[letter] for letter in text]
        signed = (-x if x < y else x for x, y in zip(values, [*values[1:], 0], strict=True))
        ordinals = _ordinal(digits := str(sum(signed)))
        return [*_whole(digits), *_joined(["the", ""], ordinals[:1])]
    for pattern, read in FORMS:
        if found := re.fullmatch(pattern, text.lower().translate(PLAIN_SIGNS)):
            return list(dict.fromkeys(read(*found.groups())))
    return SIGNS.get(text, [])


def day_readings(text: str) -> list[str]:
    """For a number beside a month."""
    is_day = re.fullmatch("[0-9]{1,2}", text) and 0 < int(text) <= 31
    return _joined(["", "the"], _ordinal(text)) if is_day else []


def _joined(*parts: list[str]) -> list[str]:
    return [" ".join(filter(None, words)) for words in product(*parts)]


def _cardinal(number: int, link: str = "") -> str:
    """`link` goes before the tens and units of a larger number."""
    if number < 20:
        return UNITS[number]
    if number < 100:
        return TENS[number // 10 - 2] + (f" {UNITS[number % 10]}" if number % 10 else "")
    name, size = next((x for x in SCALES.items() if number >= x[1]), ("hundred", 100))
    count, rest = divmod(number, size)
    tail = f" {link if rest < 100 else ''}{_cardinal(rest, link)}" if rest else ""
    return f"{_cardinal(count, link)} {name}{tail}"


def _quantity(digits: str) -> list[str]:
    number = int(digits.replace(",", ""))
    said = [_cardinal(number), _cardinal(number, "and ")]
    said += [f"a {words[4:]}" for words in said if words.startswith("one ")]
    if 1100 <= number < 10_000 and number // 100 % 10:
        rest = [_cardinal(number % 100), f"and {_cardinal(number % 100)}"] if number % 100 else [""]
        said += _joined([f"{_cardinal(number // 100)} hundred"], rest)
    return list(dict.fromkeys(said))


def _one_by_one(digits: str) -> list[str]:
    said = " ".join(UNITS[int(digit)] for digit in digits)
    return list(dict.fromkeys([said, said.replace("zero", "oh")]))


def _last_two(number: int, round_one: str) -> str:
    """As they end a year or a time."""
    return _cardinal(number) if number > 9 else f"oh {UNITS[number]}" if number else round_one


def _whole(digits: str) -> list[str]:
    if "," in digits:
        return _quantity(digits)
    if digits[0] == "0" or len(digits) > 15:
        return _one_by_one(digits) + (_quantity(digits) if len(digits) <= 2 else [])
    number, said = int(digits), _quantity(digits)
    if len(digits) in (3, 4) and number % 1000:
        in_pairs = f"{_cardinal(number // 100)} {_last_two(number % 100, 'hundred')}"
        said.insert(0 if 1100 <= number < 2000 or 2010 <= number < 2100 else len(said), in_pairs)
    return said + (_one_by_one(digits) if len(digits) > 2 else [])


def _amount(text: str) -> list[str]:
    whole, _, decimals = text.partition(".")
    if not decimals:
        return _quantity(whole)
    before = ["zero", "", "oh", "nought"] if whole == "0" else _quantity(whole)[:2]
    after = _one_by_one(decimals) + (
        _quantity(decimals) if re.fullmatch("[1-9].", decimals) else []
    )
    return _joined(before, ["point"], after)


def _with_last(said: list[str], change: Callable[[str], str]) -> list[str]:
    return [head + blank + change(last) for head, blank, last in (x.rpartition(" ") for x in said)]


def _ordinal(digits: str) -> list[str]:
    return _with_last(_quantity(digits), lambda x: ORDINALS.get(x, re.sub("y$", "ie", x) + "th"))


def _plural(digits: str) -> list[str]:
    return _with_last(
        _whole(digits)[:1], lambda x: "sixes" if x == "six" else re.sub("y$", "ie", x) + "s"
    )


def _money(sign: str, amount: str, scale: str | None) -> list[str]:
    unit, units, cent, cents = CURRENCIES[sign]
    if scale:
        return _joined(_amount(amount), [SHORT_SCALES.get(scale, scale)], [units, unit, ""])
    whole, _, decimals = amount.partition(".")
    if len(decimals) not in (0, 2):
        return _joined(_amount(amount), [units])
    counts = ["one", "a"] if whole == "1" else _quantity(whole)
    large = _joined(counts, [unit] if whole == "1" else [units, unit])
    if not (n_cents := int(decimals or 0)):
        return large
    small = [f"{_cardinal(n_cents)} {cent if n_cents == 1 else cents}"]
    if whole == "0":
        return small
    briefly = _joined([large[0], counts[0], *large[1:]], [_last_two(n_cents, "")])
    return _joined(large[:1], ["and", ""], small) + briefly


def _time(hours: str, minutes: str) -> list[str]:
    hour, minute = _cardinal(int(hours)), int(minutes)
    if not minute:
        return _joined([hour], ["o'clock", "", "hundred"])
    part = {15: ["quarter past", "a quarter past"], 30: ["half past"]}.get(minute, [])
    return [f"{hour} {_last_two(minute, '')}", *_joined(part, [hour])]


def _fraction(above: str, below: str) -> list[str]:
    count, names = _cardinal(int(above)), _ordinal(below)[:1]
    names = {"2": ["half"], "4": ["quarter", "fourth"]}.get(below, names)
    if above == "1":
        said = _joined(["one", "an" if names[0][0] == "e" else "a"], names)
        said += ["half"] * (below == "2")
    else:
        said = _joined([count], ["halves" if name == "half" else f"{name}s" for name in names])
    plainly = _joined([count], ["", "over", "out of"], [_cardinal(int(below))])
    return said + plainly if int(above) < int(below) else plainly


def _range(first: str, last: str) -> list[str]:
    """Or a score, or a telephone number."""
    digits = first + last
    dialled = _one_by_one(digits) if len(digits) > 4 and digits.isdigit() else []
    return _joined(readings(first)[:2], ["to", ""], readings(last)[:2]) + dialled


FORMS: list[tuple[str, Callable[..., list[str]]]] = [
    (rf"({WHOLE}|[0-9]{{1,{MOST_DIGITS}}})", _whole),
    (rf"({AMOUNT})", _amount),
    (r"(\.[0-9].*)", lambda rest: readings("0" + rest)),
    (r"[-\u2212]([0-9.].*)", lambda rest: _joined(["minus", "negative", ""], readings(rest)[:3])),
    (r"#([0-9]+)", lambda rest: _joined(["number", ""], readings(rest))),
    (rf"({WHOLE})(?:st|nd|rd|th)", _ordinal),
    (r"([0-9]{1,4})'?s", _plural),
    (rf"{MONEY} ?({'|'.join([*SCALES, *SHORT_SCALES])})?", _money),
    (rf"({AMOUNT})([{''.join(CURRENCIES)}])", lambda amount, sign: _money(sign, amount, None)),
    (r"([0-9]{1,2}):([0-5][0-9])", _time),
    (r"([0-9]{1,3})/([0-9]{1,3})", _fraction),
    (r"([0-9]{1,3}) ([0-9]/[0-9]{1,2})", lambda x, y: _joined(_quantity(x), ["and"], readings(y))),
    (rf"({AMOUNT})-({AMOUNT})", _range),
    (rf"({AMOUNT})([%\xb0\xa2])", lambda amount, sign: _joined(_amount(amount), SIGNS[sign])),
]
