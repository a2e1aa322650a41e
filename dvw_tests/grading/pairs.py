"""The labelled pairs in pairs.txt, by kind."""

import re
from pathlib import Path

from dvw_assets.grading import answer_kind


def _read():
    text = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
    _, *sections = re.split(r"^\[([a-z ]+)\]$", text, flags=re.MULTILINE)
    return {
        kind: [_pair(line) for line in lines.strip().splitlines()]
        for kind, lines in zip(sections[::2], sections[1::2], strict=True)
    }


def _pair(line):
    a, verdict, b = re.split(r"  (is|is not)  ", line)
    return a, b, verdict == "is"


PAIRS = _read()
ANSWERS = sorted({answer for pairs in PAIRS.values() for a, b, _ in pairs for answer in (a, b)})


def is_right(answer, gold):
    return answer_kind("math").grade([answer], [gold]).correct[0]
