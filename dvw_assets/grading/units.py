"""Tell words from products of variables, and a unit from the amount that it follows."""

import re
from itertools import pairwise
from string import ascii_lowercase

from dvw_assets.grading.notation import PROSE, TRIGONOMETRY
from dvw_assets.grading.numerals import is_range_or_date

_SPELLINGS = {
    "meter": "m metre",
    "centimeter": "cm centimetre",
    "millimeter": "mm millimetre",
    "kilometer": "km kilometre",
    "inch": "in",
    "foot": "ft feet",
    "yard": "yd",
    "mile": "mi",
    "gram": "g",
    "milligram": "mg",
    "kilogram": "kg",
    "pound": "lb £",
    "ounce": "oz",
    "liter": "l L litre",
    "milliliter": "ml mL millilitre",
    "gallon": "gal",
    "second": "s sec",
    "minute": "min",
    "hour": "h hr",
    "year": "yr",
    "degree": "° deg",
    "radian": "rad",
    "celsius": "c C",
    "fahrenheit": "f F",
    "kelvin": "K",
    "newton": "N",
    "joule": "J",
    "watt": "W",
    "volt": "V",
    "ampere": "A amp",
    "ohm": "Ω",
    "hertz": "Hz",
    "mole": "mol",
    "angstrom": "Å",
    "dollar": "¤ usd",
    "cent": "¢",
    "euro": "€",
    "percent": "% pct",
    "per": "/",
    "square": "sq",
    "cubic": "cu",
    "mile per hour": "mph",
    "kilometer per hour": "kph",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_POWERS = {"2": "square", "3": "cubic", "squared": "square", "cubed": "cubic"}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
    "grand": 10**3,
}
_MONEY_SCALES = {
    short: scale
    for scale, shorts in {
        "thousand": "k",
        "million": "m mm mn mil",
        "billion": "b g bn bil",
        "trillion": "t tn",
    }.items()
    for short in shorts.split()
}
_SYMBOL = re.compile(
    r"[pnμmcdkMGT]?(?:[mgsAKNJWVCFHTΩLMBb]|mol|Pa|Hz|eV|Wb|Wh|cal|bar|bit)|atm|amu|AU|psi|rpm|ppm"
)
# Nouns that show no plural, and words that are known to leave a count as it is.
_HARMLESS = re.compile(
    r"\w*(?:people|children|men|fish)|sheep|deer|cattle|teeth|mice|dice|geese|staff|aircraft|yen|yuan|won"
    r"|pence|cacti|radii|ordinal|noon|total|each|left|remaining|altogether|more|unit"
)
# Even among units and nouns, these change or withdraw the amount.
_QUALIFIER = re.compile(
    r"\b(?:not?|or|and|if|but|is|was|at|over|plus|minus|negative|below|than|factorial|roots? of|times \w+"
    r"|repeat\w*|recur\w*|\w+wards|perhaps|tens|lakhs?|crores?|myriads?|mille|halves|doubled|twenties"
    r"|quarters? of|(?:\w*z|quadr|quint)illions?|(?:half|thirds?"
    r"|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|\w+tie|hundred|thousand|\w+illion)ths?)"
    r"(?![- ]grade))\b|^\s*(?:squared|cubed)"
)

_WORD = r"(?:(?<![A-Za-z\\])(?:\d-)?[A-Za-zμΩÅ]+(?:-[A-Za-z]{2,})*\.?|[°%¢€¤])(?:\s*\^\s*\{?-?\d\}?)?"
_TAIL = re.compile(rf"\s*(\(\s*)?{_WORD}(?:[\s/]*{_WORD}){{0,5}}\s*(?(1)\))")
# A number, and then what can only be a unit, however it is typeset.
_MEASURED = re.compile(
    rf"((?:[-\d.{{}}^ ]|\\(?:times|cdot|frac|sqrt|pi))*?[\d}}]) *((?:{PROSE}|\\frac *\{{ *{PROSE}|\\AA|Å"
    rf"|\\mathring|[kMm]? *\\Omega|\\mu *(?:{PROSE}|\\Omega)|(?<= )\\mu [FHCAVJTWsm]$).*)"
)
_UNIT_SPELLINGS = [
    (r"\\frac\s*\{((?:[^{}]|\{[^{}]*\})*)\}\s*\{((?:[^{}]|\{[^{}]*\})*)\}", r"\1/\2"),
    (r"\\AA\b|\\mathring\s*\{A\}", "Å"),
    (r"\\mu\s*", "μ"),
    (r"(?:\b([kMm])\s*)?\\Omega", r"\1Ω"),
    (r"\\cdot|\{\s*\}", " "),
    (r"/\s*\(([^()]+)\)", r"/\1"),
]
_SUBSCRIPT_OR_ENVIRONMENT = re.compile(r"(?:(?<=[A-Za-z])_|\\begin|\\end)\{[^{}]*\}")
_CURRENCY = re.compile(r"(-?)\s*([¤€£])\s*(.+)")
_ORDINAL = re.compile(r"(?:\d(?=\W*th)|1(?=\W*st)|2(?=\W*nd)|3(?=\W*rd))(\s*\^\s*\{\s*\w\w\s*\}|\s*\w\w\b)")
_LEADS_ON = ("per", "square", "cubic", "of", "to", "from")
_STANDS_ALONE = ("degree", "percent", "dollar", "euro")  # so that 20 °C is also 20°


def is_word(letters: str) -> bool:
    """Whether a run of letters is language and not a product such as `abc`, `xy` or `mgh`."""
    run = letters.lower()
    neighbours = "".join(sorted(run)) in ascii_lowercase
    vowels = "eiou" if list(run) == sorted(run) else "aeiou"  # `axy` is in order, as products are
    return len(run) > 2 and not neighbours and any(vowel in run for vowel in vowels)


def has_words(text: str) -> bool:
    runs = re.findall(r"(\s*)(?<![A-Za-z\\])([A-Za-z]{2,})", _SUBSCRIPT_OR_ENVIRONMENT.sub("", text))
    return any(is_word(run) or PROSE in gap or (gap and run in _UNITS) for gap, run in runs)


def split_unit(text: str) -> tuple[str, list[str]] | None:
    """The amount and the words of its unit in one spelling: `5 km/h north` has a speed and a direction."""
    if money := _CURRENCY.fullmatch(text):
        rest = re.sub(r"(?<=\d)\s*/\s*(?=[a-z]{2})", f"{PROSE}per ", money[3].replace(money[2], ""))
        rest = re.sub(r"(?<=\d)\s*([A-Za-z]{1,3})\b", _spelled_scale, rest)
        amount, units = _split(rest, has_unit=True) or (rest, [])
        return money[1] + amount, [_UNITS[money[2]], *units]
    text = _ORDINAL.sub(lambda ordinal: ordinal[0][0] + " ordinal", text)
    if measured := _MEASURED.fullmatch(text):
        tail = measured[2]
        for pattern, replacement in _UNIT_SPELLINGS:
            tail = re.sub(pattern, replacement, tail)
        text = measured[1] + PROSE + tail
    return _split(text, has_unit=False)


def _spelled_scale(short: re.Match[str]) -> str:
    return PROSE + _MONEY_SCALES[short[1].lower()] if short[1].lower() in _MONEY_SCALES else short[0]


def _split(text: str, *, has_unit: bool) -> tuple[str, list[str]] | None:
    for end in re.finditer(r"[\d})!]|\\pi\b|(?<=[a-z])(?=[°%]|\s*\t)", text):
        amount, tail = text[: end.end()], text[end.end() :]
        if not _TAIL.fullmatch(tail) or not _is_set_off(tail, amount) or has_words(amount):
            continue
        words = re.findall(
            r"(?:\d-)?[A-Za-zμΩÅ]+(?:-[A-Za-z]+)*|-?\d|[°%¢€¤/]", re.sub(r"(?i)per cent", "%", tail)
        )
        is_known = has_unit or amount == "1" or _counts_or_measures(words)
        has_variable = any(re.fullmatch("[b-z]", word) and word not in _UNITS for word in words)  # 360° k
        if not is_known or has_variable or _QUALIFIER.search(tail.lower()):
            continue
        while words and (scale := _SCALES.get(_singular(words[0].lower()))) and not is_range_or_date(amount):
            amount, words = rf"({amount})\cdot {scale}", words[1:]
        return None if any(_singular(word.lower()) in _SCALES for word in words) else (amount, _labels(words))
    return None


def _is_set_off(tail: str, amount: str) -> bool:
    """The shorter a unit, the more it looks like variables, and the more must set it off from the amount."""
    gap, first = re.findall(r"^([\s(]*)((?:\d-)?[A-Za-zμΩÅ]+(?:-[A-Za-z]+)?|.)", tail)[0]
    if first == "°" and TRIGONOMETRY.search(amount):
        return False
    if PROSE in gap:
        return first in _UNITS or not re.fullmatch("[a-z]", first)
    if len(first) == 1 and first.isalpha():
        return bool(re.fullmatch(r"[\d.]+ m(?:/s)?(?:\^\{?\d\}?)?", amount + tail))
    if len(first) == 2 and not gap:
        return first in ("cm", "mm", "km", "kg", "ft")
    return _standard(first) in _SPELLINGS or is_word(first)


def _counts_or_measures(words: list[str]) -> bool:
    """Whether the words start with a known unit, or name things in the plural."""
    first = _standard(words[0])
    is_known = first in _SPELLINGS or first in _SCALES or _SYMBOL.fullmatch(first)
    nouns = (word.lower() for word in words)
    return bool(is_known) or any(_singular(noun) != noun or _HARMLESS.fullmatch(noun) for noun in nouns)


def _labels(words: list[str]) -> list[str]:
    """A compound unit is one label, so that `N m` is not `N`. Each other word is its own."""
    names: list[str] = []
    for word in words:
        if (power := _POWERS.get(word.lstrip("-"), "" if word == "-1" else None)) is not None and names:
            names[-1:] = [*(["per"] if word[0] == "-" else []), *power.split(), names[-1]]
        else:
            names.append(_standard(word))
    labels: list[str] = []
    for previous, name in pairwise(["", *names]):
        is_compound = all(each in _SPELLINGS or _SYMBOL.fullmatch(each) for each in (previous, name))
        is_joined = is_compound or previous in _LEADS_ON or (previous and name == "per")
        if is_joined and previous not in _STANDS_ALONE:
            labels[-1] += f" {name}"
        else:
            labels.append(name)
    return labels


def _standard(word: str) -> str:
    """Letter case counts in symbols: mW is not MW."""
    if word in _UNITS or _SYMBOL.fullmatch(word):
        return _UNITS.get(word, word)
    return _UNITS.get(_singular(word.lower()), _singular(word.lower()))


def _singular(word: str) -> str:
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=\w[^su])s$", "", word)
