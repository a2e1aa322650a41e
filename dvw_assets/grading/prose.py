"""Lift a mathematical answer out of a sentence, where there is no doubt which part it is."""

import re

from dvw_assets.grading.statements import LONGEST_STATEMENT, PLEASANTRY, sentences

_MATHS = r"\$\$.+?\$\$|\$[^$]*[^$\s]\$(?!\d)|\$ [^$]+ \$|\\\(.+?\\\)|\\\[.+?\\\]"
_NUMBER = (
    r"(?<![\w.])-?[$€£]?\d(?:[,.:/-]?\d| \d+/\d)*(?: ?%| (?:hundred|thousand|[mb]illion|dozen)s?\b)?(?![\w^])"
)
_QUANTITY = re.compile(f"{_MATHS}|{_NUMBER}")
_PADDING = re.compile(
    r"(?i)^(?:(?:approx(?:imately|\.)?|ca\.|about|roughly|around|exactly|simply|just|indeed|therefore|thus|then"
    r"|equal to)"
    r"(?![a-z]),?\s*)+"
)
_EMPHASIS = re.compile(r"(?<![\w)])\*+(?=\S)|(?<=\S)\*+(?![\w(\\*])|`|__")
_REASON = re.compile(
    r",? (?:because|since|which|as|when|after|given|so|obtained|found|rounded|based on|i\.e\.)\b|, "
    r"(?:the|and (?:it|this|that|we))\b"
    r"| [-–—] (?=[A-Za-z]{2})|; (?=[a-z]{2})"
    r"|(?<=[\w$]) [(\[](?:[^()]*\d ?[-+x×*/=÷] ?[$\d][^()]*"
    r"|(?!mod|base|or\b|re[pc])[A-Za-z][a-z.][^()]*)[)\]]$"
)
_SETTING = re.compile(r"(?<=[\w$)]) (?:in|on|for|of|that|to|at|from) (?!the \w+ power)[A-Za-z' ]+$")
_STARTS_AS_MATHS = re.compile(
    r"[-+−±(\[{|<>≤≥≈$€£.]*\s*(?:[\d\\π√∞½]|[A-Za-z](?![A-Za-z']| [A-Za-z]{2})|sqrt|pi\b)"
)
_WORD = re.compile(r"(?<![\\A-Za-z])(?!and\b|or\b|sqrt|sin|cos|tan|log)[A-Za-z]{3,}")
_REMARK = re.compile(
    r"(?i)\b(?:i|me|we|let|sorry|not|(?:in)?correct|right|wrong|valid|reasonable|unique|consistent|verified"
    r"|confirmed"
    r"|same|follows?|following|below|above|integer|number|known|unknown|check|summary|explanation|step"
    r"|note)\b"
)
_DOUBT = re.compile(
    r"(?i)\b(?:not|no|cannot|if|or|but|maybe|might|could|than|least|most|between|first|next|now|let|need"
    r"|step|check"
    r"|verify|wait|half|twice|squared?|cubed?|root|negative|minus|times|repeating)\b|n't|\?|:$"
)


def announced_maths(statements: list[str]) -> str | None:
    """A later remark in words, such as "this answer is correct", does not replace a number."""
    firsts = [found[0] for found in map(_sentences, statements) if found]
    return next(filter(None, (*map(_opening_maths, firsts), *map(_few_words, firsts))), None)


def unannounced_maths(reply: str, question: str) -> str | None:
    """A reply that is only an answer, or the one new quantity in its last sentence."""
    said = [line for line in _sentences(reply[-LONGEST_STATEMENT:]) if not PLEASANTRY.match(line)]
    if not said:
        return None
    if len(said) == 1 and len(reply) < LONGEST_STATEMENT and (bare := _bare(said[0]) or _few_words(said[0])):
        return re.sub(r"^[\d\s+*/x×÷().-]*\d\)? ?= ?", "", bare)  # of a sum, its result
    if opening := re.match(rf"\**({_NUMBER})[*.]*\n", reply):
        return opening[1]
    return _conclusion(said[-1], question)


def _sentences(text: str) -> list[str]:
    return [re.sub(r"(?<!\.)[.!]\**$", "", line) for line in sentences(text)]


def _plain(sentence: str) -> str:
    return _PADDING.sub("", _EMPHASIS.sub("", sentence).strip())


def _opening_maths(sentence: str) -> str | None:
    """What a sentence starts with, less the reason that it goes on to give."""
    text = _plain(sentence)
    hidden = re.sub(_MATHS, lambda span: "$" * len(span[0]), text)
    end = _REASON.search(hidden) or _SETTING.search(hidden)
    answer = text[: end.start()] if end else text
    prose = hidden[: len(answer)]
    is_answer = _STARTS_AS_MATHS.match(answer) or prose.startswith("$$")
    return (
        answer
        if is_answer and len(_WORD.findall(prose)) <= 4 and not re.search(r"\bthan\b|\?", prose)
        else None
    )


def _bare(sentence: str) -> str | None:
    """With no announcement, `3 cats have 12 legs` must not pass for an answer."""
    answer = _opening_maths(sentence)
    words = _WORD.findall(re.sub(_MATHS, "", answer or ""))
    return answer if len(words) <= 2 and not (words and len(_QUANTITY.findall(answer or "")) > 1) else None


def _few_words(sentence: str) -> str | None:
    text = _plain(sentence)
    is_answer = re.fullmatch(r"[^\W\d]+(?:[ -][^\W\d]+){0,2}", text) and not _REMARK.search(text)
    return text if is_answer else None


def _conclusion(sentence: str, question: str) -> str | None:
    text = re.sub(r"^(?:\d+[.)]|[-•]) ", "", _plain(sentence))
    if _DOUBT.search(re.sub(_MATHS, "", text)):
        return None
    if len(bold := re.findall(rf"\*\*({_MATHS}|{_NUMBER})[a-z ]*\*\*", sentence)) == 1:
        return str(bold[0])
    found = list(_QUANTITY.finditer(text))
    if found and re.search(r"[\d)a-z$%] ?= ?$", text[: found[-1].start()]) and text.count("=") == 1:
        found = found[-1:]  # the result of a calculation
    quantities = [quantity[0] for quantity in found if re.search(r"\d|\\pi", quantity[0])]
    if len(quantities) > 1:
        given = {_digits(number) for number in re.findall(_NUMBER, question)}
        quantities = [each for each in quantities if _digits(each) not in given and each not in question]
    return quantities[0] if len(quantities) == 1 else None


def _digits(quantity: str) -> str:
    return re.sub(r"[$€£,\s]|\\[()]", "", quantity)
