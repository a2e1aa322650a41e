"""Reduce the many ways to typeset an answer to one."""

import re
import unicodedata
from collections.abc import Callable

from dvw_assets.grading.boxes import closing_brace

PROSE = "\t"
r"""Stands where a `\text{` began. A space to all but units: `3\text{m}` is not the product `3m`."""

FUNCTIONS = r"(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|ln|log|exp|sqrt|gcd|lcm"
TRIGONOMETRY = re.compile(r"\\(?:sin|cos|tan|cot|sec|csc)")
OR = r"(?<![A-Za-z\\])or(?![A-Za-z])"
LIST_SEPARATOR = r"(?:(?:[,;]|(?<![A-Za-z\\])(?:and|or)(?![A-Za-z]))\s*)+"

_GREEK = (
    "alpha|beta|gamma|delta|(?:var)?(?:epsilon|theta|rho|phi)|zeta|eta|iota|kappa|lambda|mu|nu|xi|sigma|tau"
    "|upsilon|chi|psi|omega|Delta|Theta|Lambda|Phi|Psi|Omega|Xi|varpi|ell|hbar|aleph"
    r"|(?:Gamma|Sigma|Pi)(?!\s*[_(])"  # else a function, a sum or a product
)
_ACCENTED = r"\\(?:vec|hat|bar|overline|tilde|d?dot|mathcal|mathscr)\s*\{\s*(?:[A-Za-z]+|\\[a-z]+)\s*\}"
# The change in x is one quantity, and no product.
LETTER = (
    rf"(?:\\[Dd]elta\s*(?=[A-Za-z]))?(?:\\(?:{_GREEK})|{_ACCENTED}|[A-Za-z])"
    rf"(?:_\s*(?:\{{[^{{}}]*\}}|\w|\\(?:{_GREEK}|odot|oplus|infty|perp)))?'*"
)
NUMBER_SETS = {"R": "ℝ", "Z": "ℤ", "N": "ℕ", "Q": "ℚ", "C": "ℂ"}

_END = r"(?![A-Za-z])"  # of a command's name
_SYMBOLS = str.maketrans(
    {
        **dict.fromkeys("−–—‐", "-"),
        **dict.fromkeys("·⋅∙", r"\cdot "),
        **{
            "×": r"\times ",
            "∧": r"\wedge ",
            "∨": r"\vee ",
            "∀": r"\forall ",
            "∂": r"\partial ",
            "ħ": r"\hbar ",
        },
        **dict.fromkeys("÷⁄∕", "/"),
        **dict.fromkeys('“”"\u200b\ufeff', ""),
        **{"⩽": "≤", "⩾": "≥", "⟨": "(", "⟩": ")", "’": "'", "′": "'", "。": ".", "、": ","},
        **{"√": r"\sqrt ", "∛": r"\sqrt[3]", "∞": r"\infty "},
    }
)
# Signs that the reader cuts at become one character each.
_SIGNS = {
    "≤": r"\\le(?:q|qslant)?|<=(?!>)",
    "≥": r"\\ge(?:q|qslant)?|>=",
    "≠": r"\\neq?|\\not\s*=|=/=|<>",
    "≢": r"\\not\s*(?:\\equiv|≡)",
    "∉": r"\\not\s*(?:\\in|∈)|\\notin",
    "<": r"\\lt",
    ">": r"\\gt",
    "=": r"\\equiv|≡|==|:=",
    "≈": r"\\approx",
    "⇒": r"\\(?:implies|therefore|Longrightarrow|Rightarrow)|=>|⟹|∴",
    "⇔": r"\\(?:iff|Longleftrightarrow|Leftrightarrow)|⟺",
    "→": r"\\(?:to|(?:long)?rightarrow)|->",
    ":": r"\{:\}|\\colon",
    "∈": r"\\in",
    "∪": r"\\cup",
    "∩": r"\\cap",
    "∖": r"\\(?:setminus|backslash)",
    "∅": r"\\(?:emptyset|varnothing)|\\\{\s*\\\}",
    "±": r"\\pm|\+/-",
    "∓": r"\\mp",
    "|": r"\\(?:[lr]?vert|mid)",
    "(": r"\\langle",
    ")": r"\\rangle",
    "[": r"\\lbrack",
    "]": r"\\rbrack",
    "...": r"\\[lc]?dots",
    "°": r"\^\s*(?:\\circ|°|\{\s*(?:\\circ|°|o)\s*\})|\\(?:text)?degree",
    "%": r"\\%",
}
_SIGN = re.compile("|".join(rf"((?:{spelling})(?:(?<![a-z])|{_END}))" for spelling in _SIGNS.values()))
_LAYOUT: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\\\\(?:\[\d+[a-z]{2}\])?", "⏎"),  # first, so that a row break's second backslash starts nothing
    (r"(?<=\d)(?:\s*\{,\}\s*|,\s*\\!\s*|\\[,; ])(?=\d{3}(?!\d))", ""),  # thousands: 1{,}000
    (r"(?<=\d)\{,\}(?=\d)", "."),  # a decimal comma
    (r"\\\$|\\textdollar", "¤"),
    (
        r"(?<=\d)(?:,(?=\$)|(?:\$|\\\)),|(?:\$|\\\))\s+(?=(?:\$|\\\()\d))",
        ", ",
    ),  # a number ends with its formula: $7$,$343$
    (r"^(?:[\d\s(){}+*/!-]|\\times|\\cdot)*\d\)?!(?==)", r"\g<0> "),  # a factorial, and no `!=`
    (r"\$|\\[()\[\]!]|^\*\*|\*\*(?=\.?$)", ""),  # math delimiters and Markdown's bold
    (r"\{\s*\\bf ([A-Za-z])\s*\}", r"\\mathbf{\1}"),
    (rf"\\(?:left|right)\.|\\(?:left|right|middle|[bB]igg?[lr]?|(?:display|text)style|rm|bf){_END}", ""),
    (r"(?<![^\s(])~(?=[A-Za-z]\b|\()", r"\\neg "),
    (rf"\\[,;: ]|~|\\q?quad{_END}|\\(?:hspace|phantom|color)\{{[^}}]*\}}", " "),
    (r"(?<!\\)!=", "≠"),
    (r"\^\s*(?:\\prime|\{(?:\s*\\prime)+\s*\})", lambda primes: "'" * primes[0].count("prime")),
    (
        r"(?<=\d)\.(?=[*/)]|e-?\d)|(?<=\d)_(?=000)|\b(?:np|math)\.(?=[a-z])",
        "",
    ),  # as programs write: 2./7, np.pi
    (r"(?<=\d)\s*--\s*(?=\d+$)", "-"),
    (r"\\[dtc](frac|binom)", r"\\\1"),
    (r"\\lbrace", r"\\{"),
    (r"\\rbrace", r"\\}"),
    (r"\\(vec|hat|mathbf|mathcal) ([A-Za-z])", r"\\\1{\2}"),
    (r"\\varepsilon", r"\\epsilon"),
    (r"\\hslash", r"\\hbar"),
    (r"\\bmod", r"\\mod"),
    (r"(?<=\d) x (?=\d)", r"\\cdot "),
    (r"\\mathbb\s*(?:\{\s*([RZNQC])\s*\}|([RZNQC]))", lambda name: NUMBER_SETS[name[1] or name[2]]),
    (rf"\\lor{_END}", r"\\vee"),
    (rf"\\land{_END}", r"\\wedge"),
    (r"\b(?:AND|OR)\b(?=.)", lambda joint: joint[0].lower()),
]
_WRAPPER = re.compile(
    r"\\(?:(?P<prose>text(?:bf|it|rm|sf|tt|normal)?|mbox|mathrm|emph|operatorname)"
    r"|math(?:bf|it|sf)|boldsymbol|bm|boxed|fbox|underline)\s*\{"
)
_THOUSANDS = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:([, ])\d{3})(?:\1\d{3})*(?!\d|,\d)")
_SYSTEM = re.compile(
    r"(?:\\\{)?\s*\\begin\{(?:cases|aligned|gathered|array\}\s*\{\w+)\}([^&]*=[^&]*)\\end\{\w+\}"
)
_LEAD_IN = re.compile(
    r"^(?:(?:the )?(?:(?:final|correct) )?(?:answer|option|choice)(?: is)?\b|=|⇒)[\s:]*", re.IGNORECASE
)
_VECTOR = (
    r"\\(?:vec|hat|bar|overrightarrow|mathbf|textbf|boldsymbol|bm|underline)\s*"
    r"(?:\{\s*(?:[A-Za-z]{1,2}(?:_\w)?|\\[a-z]+(?:\{\w\})?)\s*\}|\\[a-z]+)"
)
_BESIDE_NO_NUMBER = r"(?:(?<![\d\s])|(?<=_\d))\s*\\(times|cdot)\b(?!\s*[\d.]+\s*(?:$|[-+^)]))"
_D_TOP, _D_BOTTOM = rf"d\s*(?:\^\{{?([2-4])\}}?)?\s*({LETTER})", rf"d\s*({LETTER})\s*(?:\^\{{\d\}}|\^\d)?"
_DERIVATIVE = re.compile(
    rf"\\frac\s*\{{\s*{_D_TOP}\s*\}}\s*\{{\s*{_D_BOTTOM}\s*\}}|(?<![A-Za-z\\]){_D_TOP}\s*/\s*{_D_BOTTOM}"
    r"(?![A-Za-z])"
)


def tidy(answer: str) -> str:
    """Drop what is only typesetting, and mend what a cut-off or a stray brace broke."""
    text = _from_unicode(" ".join(answer.split()))
    if r"\begin" not in text:
        text = re.sub(r"\\\\(?=[A-Za-z]{2})", r"\\", text)  # escaped twice
    for pattern, replacement in _LAYOUT:
        text = re.sub(pattern, replacement, text)
    text = _unwrapped(_balanced(_with_vector_products(text)))
    text = _DERIVATIVE.sub(_primed, text)
    text = _SIGN.sub(lambda sign: list(_SIGNS)[(sign.lastindex or 1) - 1], text)
    if re.search("[=<>≤≥≠∈]", text):  # between statements only: a wedge is also a product
        text = text.replace(r"\vee", " or ").replace(r"\wedge", " and ")
    # Plain text leaves the backslash out: sqrt(2), 2pi, infinity.
    text = re.sub(rf"(?<![A-Za-z\\])({FUNCTIONS})(?=\s*[\d({{\[\\^_]|\s+[a-z]\b)", r"\\\1", text)
    text = re.sub(r"(?<![A-Za-z\\])pi\b", r"\\pi ", text)
    text = re.sub(r"(?i)(?<![A-Za-z\\])inf(?:inity)?\b", r"\\infty ", text)
    if system := _SYSTEM.fullmatch(text.replace("&=", "=").strip()):
        text = system[1].replace("⏎", ",")  # equations one below the other are a list
    text = _THOUSANDS.sub(_without_separators, text)
    text = re.sub(r"(?<!\.)[.,;⏎]\s*$", "", text)
    if re.fullmatch(rf" *{PROSE}\s*[a-z]{{2,}}\s*", text):
        text = text.upper()  # a word, since only small letters are read as a product
    return _LEAD_IN.sub("", text.strip()) or text.strip()


def _from_unicode(text: str) -> str:
    if text.isascii():
        return text
    text = re.sub(r"[⁰¹²³⁴-⁹⁺⁻ⁿ]+", r"^{\g<0>}", text)
    text = re.sub(r"[₀-₉]+", r"_{\g<0>}", text)
    text = re.sub(r"[¼-¾⅐-⅞]", r" \g<0>", text)
    text = text.replace("º", "°")
    for letter, symbol in NUMBER_SETS.items():
        text = text.replace(symbol, rf"\mathbb{{{letter}}}")
    text = unicodedata.normalize("NFKC", text).translate(_SYMBOLS)
    return re.sub(r"[α-ωΓΔΘΛΞΦΨΩ]", _greek_command, text)


def _greek_command(letter: re.Match[str]) -> str:
    name = unicodedata.name(letter[0]).split()[-1].lower().replace("lamda", "lambda")
    return f"\\{name.title() if letter[0].isupper() else name} "


def _with_vector_products(text: str) -> str:
    """Products of vectors, sets and matrices get signs that no arithmetic knows, so that order counts."""
    if re.search(_VECTOR, text):
        text = re.sub(
            rf"{_VECTOR}(?:[_^](?:\w|\{{[^}}]*\}}))?(?=\\(?:mathbf|boldsymbol|bm))", r"\g<0>∘", text
        )
        return re.sub(_BESIDE_NO_NUMBER, lambda sign: "⨯•"[sign[1] == "cdot"], text)
    return re.sub(r"(?<=[A-Z])\s*\\times\s*(?=\(?[A-Z])", "⨯", text)


def _primed(derivative: re.Match[str]) -> str:
    order, function, variable = derivative.groups()[:3] if derivative[2] else derivative.groups()[3:]
    return f" {function}" + "'" * int(order or 1) + f"({variable})"


def _balanced(text: str) -> str:
    end = closing_brace(text)
    if end is not None and not text[end:].strip("}. "):
        return text[:end]
    return text + "}" * (len(re.findall(r"(?<!\\)\{", text)) - len(re.findall(r"(?<!\\)\}", text)))


def _unwrapped(text: str) -> str:
    while (wrapper := _WRAPPER.search(text)) and (end := closing_brace(text, wrapper.end())) is not None:
        mark = PROSE if wrapper["prose"] else " "
        text = f"{text[: wrapper.start()]}{mark}{text[wrapper.end() : end]} {text[end + 1 :]}"
    return re.sub(r"\s\s+", lambda gap: PROSE if PROSE in gap[0] else " ", text)


def _without_separators(number: re.Match[str]) -> str:
    """In brackets a comma more likely parts two entries, as in (3,125), unless a zero follows it."""
    before = number.string[: number.start()]
    in_brackets = len(re.findall(r"[(\[]|\\\{|^\{", before)) > len(re.findall(r"[)\]]|\\\}", before))
    if number[1] == "," and in_brackets and ",0" not in number[0]:
        return number[0]
    return number[0].replace(number[1], "")
