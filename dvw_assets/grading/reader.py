"""Read a whole answer: take it apart from the outside in, down to single formulas and words."""

import re
from fractions import Fraction
from itertools import pairwise

from dvw_assets.grading.brackets import cut, depths, enclosed, with_both_signs
from dvw_assets.grading.notation import LETTER, LIST_SEPARATOR, OR, tidy
from dvw_assets.grading.qualifiers import generalised, renamed, split_domain, split_label
from dvw_assets.grading.readings import Meaning, Reading, ordered, spelled, unordered
from dvw_assets.grading.regions import read_region
from dvw_assets.grading.relations import is_name, leads_up_to_last, read_relation, subjects
from dvw_assets.grading.scalars import read_scalar
from dvw_assets.grading.units import has_words

MAX_DEPTH = 16

_CHOICE = re.compile(
    r"\(?\s*(?P<letter>[A-J]|e(?=\)$))\s*(?:\)(?![(-])|[.:](?=\s))\s*"
    r"(?![\s,;+*/^=]|(?:and|or)\b|.*(?<![\w^_])[A-J]\))(?P<content>.*)"  # no formula, and no second choice
)
_MATRIX = re.compile(
    r"(?P<factor>.*?)(?:\\cdot|\\times)?\s*[(\[]?\s*\\begin\{(?:[pbB]|small)?matrix\}"
    r"(?P<cells>(?:(?!\\begin).)*)\\end\{\w+\}\s*[)\]]?"
)
_TRANSPOSE = re.compile(r"(?<=[)\]}])\s*\^\s*\{?\s*(?:T|\\top|\\intercal)\s*\}?$")


def read_answer(answer: str) -> Meaning:
    text = tidy(answer)
    if not text.strip("{}.,;:?_\\\t "):
        return ()
    if any(depth > MAX_DEPTH for _, depth in depths(text)):
        return (spelled(text, undecided=True),)
    steps, arrows = cut(text, "[⇒⇔→]")
    return _derivation(steps) or (spelled(text),) if arrows else _read(text)


def _derivation(steps: list[str]) -> Meaning:
    """Earlier steps are left out only if each says the same as the next: `2x = 6 ⇒ x = 3`."""
    meanings = [_read(step) for step in steps if re.search("[=<>≤≥]", step)]
    follows = (any(a.agrees_with(b) for a in earlier for b in later) for earlier, later in pairwise(meanings))
    return meanings[-1] if len(meanings) == len(steps) and all(follows) else ()


def _read(text: str) -> Meaning:
    readers = (_labelled, _choice, _over_domain, _region, _list, _approximation, _statement, _matrix)
    meanings = (reader(text) for reader in (*readers, _bracketed, _union, read_scalar))
    meaning = next(filter(None, meanings))
    return meaning + _read(general) if (general := generalised(text)) else meaning


def _parts(texts: list[str]) -> list[Reading]:
    """Parts get only their likeliest reading, so that a list's readings do not multiply."""
    return [_read(text)[0] for text in texts]


def _choice(text: str) -> Meaning:
    """`(C) 12` answers both C and 12, but not `(C) 13`."""
    if not (choice := _CHOICE.fullmatch(text)):
        return ()
    letter, content = choice.groups()
    by_content = [reading.named(letter) for reading in _read(content)] if content else []
    return *(reading.measured_in(*content.split()) for reading in read_scalar(letter.upper())), *by_content


def _labelled(text: str) -> Meaning:
    if not (labelled := split_label(text)):
        return ()
    return tuple(reading.named(labelled[0]) for reading in _read(labelled[1]))


def _over_domain(text: str) -> Meaning:
    """`kπ for any integer k` is also `nπ for any integer n`."""
    if not (quantified := split_domain(text)):
        return ()
    head, variable, domain = quantified
    readings = _read(head) + (_read(renamed(head, [variable])) if domain not in ("", "ℝ") else ())
    return tuple(reading.measured_in(*domain.split()) for reading in readings)


def _region(text: str) -> Meaning:
    """`x > 3` is a set of numbers, and also the inequality `2x > 6`."""
    region = read_region(text)
    sides, signs = cut(text, "[<>≤≥≠]")
    return region + read_relation(sides, signs) if region and signs else region


def _list(text: str) -> Meaning:
    """Entries with no brackets: solutions in any order, or a tuple as written."""
    written, joints = cut(text, LIST_SEPARATOR)
    entries = with_both_signs(written)
    if len(entries) == 1 or not all(entries):
        return ()
    parts = _parts(entries)
    if joints == ["or"] and len(parts) == 2 and parts[0].agrees_with(parts[1]):
        return (parts[0],)  # one answer, written twice: 1/2 or 0.5
    names = [sides[0] for sides, signs in (cut(entry, "=") for entry in entries) if signs]
    are_roots = len({part.value for part in parts}) == len(parts)  # x_1 = 2 or x_2 = 5
    variables = {name.partition("_")[0] if are_roots else name for name in names}
    cases, ors = cut(text, rf"[,;]?\s*{OR}")
    if ors and (len(variables) > 1 or not all(map(_is_value, entries, parts))):
        return (unordered(_parts(cases), "or"),)  # between statements, `or` is not `and`
    if len(variables) == len(entries) and all(map(is_name, names)):
        return _assignment(names, parts)
    if 1 < len(set(names)) < len(names):
        return (ordered(parts, "list"),)  # only their order tells which x goes with which y
    if entries != written or set(joints) != {","} or len(set(names)) == 1:
        return (unordered(parts),)
    return unordered(parts), ordered(parts).measured_in("list")


def _is_value(entry: str, part: Reading) -> bool:
    sides, signs = cut(entry, "[=∈∉<>≤≥≠]")
    if signs:
        equates_letters = all(re.fullmatch("[a-z]", side) for side in sides)
        return set(signs) == {"="} and is_name(sides[0]) and not equates_letters
    return not re.fullmatch(LETTER, entry.strip("()")) and not part.is_spelled


def _assignment(names: list[str], parts: list[Reading]) -> Meaning:
    """Named values are a tuple as written, unless the names have an order: y = 7, x = 2 is (2, 7)."""
    by_name = dict(zip(names, parts, strict=True))
    order = next(
        (usual[: len(names)] for usual in ("xyzw", "abcdef") if set(usual[: len(names)]) == set(names)), names
    )
    return ordered([by_name[name] for name in order]), unordered(parts, "named")


def _approximation(text: str) -> Meaning:
    """`√2 ≈ 1.41` states √2, and `x ≈ 1.41` has only the decimal to state."""
    (exact, *rounded), _ = cut(text, "≈")
    if not rounded:
        return ()
    if not exact or is_name(exact):
        return _read(f"{exact}={rounded[0]}".lstrip("="))
    if not all(isinstance(part.value, Fraction) for part in _parts(rounded)):
        return (spelled(text),)
    names_it = (
        re.search("[A-Za-z]", re.sub(r"\\(?:frac|sqrt|pi)", "", exact)) and not cut(exact, r"[-+=]|\\not")[1]
    )
    return _read(exact) + tuple(reading.named(exact) for reading in _read(rounded[0]) if names_it)


def _statement(text: str) -> Meaning:
    sides, signs = cut(text, "[=∈<>≤≥≠]")
    if not signs or not all(sides):
        return ()
    if not set(signs) <= {"=", "∈"}:
        return read_relation(sides, signs) or (spelled(text),)
    if re.fullmatch(LETTER, sides[-1]) and not is_name(sides[0]) and "∈" not in signs:
        sides.reverse()  # 5 = x
    first, last = sides[0], sides[-1]
    names, entries = (cut((enclosed(side) or ("", side))[1], ",")[0] for side in (first, last))
    if len(set(names)) == len(names) > 1 and all(map(is_name, names)):
        if len(names) != len(entries) or any(map(enclosed, entries)):  # (x, y) ∈ {(1, 2), (3, 4)}
            return tuple(reading.named(first) for reading in _read(last))
        parts = [part.named(name) for part, name in zip(_parts(entries), names, strict=True)]
        return ordered(parts), unordered(parts, "named")  # (x, y) = (4, 7)
    if not leads_up_to_last(sides):
        (equation,) = read_relation(sides, signs) or (spelled(text),)
        return (equation._replace(right_side=None if has_words(first) else _read(last)[0].value),)
    readings = _read(last)
    for subject in subjects(sides):
        readings = tuple(reading.named(subject) for reading in readings)
    equations = read_relation([first, last], ["="])
    for subject in subjects(sides[1:]):  # x = y = 0 says more than x = 0
        equations = tuple(reading.named(subject) for reading in equations)
    return readings + equations


def _matrix(text: str) -> Meaning:
    """A matrix is a tuple of rows. A vector is a plain tuple, labelled as a row or a column."""
    upright = _TRANSPOSE.sub("", text)
    matrix = _MATRIX.fullmatch(re.sub(r"\\begin\{array\}\s*\{[^}]*\}", r"\\begin{matrix}", upright))
    if not matrix:
        return _bracketed(upright) if upright != text and "," in text else ()
    factor = {"": "", "-": "-1"}.get(matrix["factor"].strip(), matrix["factor"])
    cells = [cut(row, "&")[0] for row in matrix["cells"].split("⏎") if row.strip()]
    if len({len(row) for row in cells}) != 1 or cut(factor, r"(?<=.)[+-]|\|")[1]:
        return ()
    if upright != text:
        cells = [list(column) for column in zip(*cells, strict=True)]
    rows = [_parts([f"({factor})({cell})" if factor else cell for cell in row]) for row in cells]
    if len(rows) == 1:
        return (ordered(rows[0]).measured_in("row"),)
    if len(rows[0]) == 1:
        return (ordered([row[0] for row in rows]).measured_in("column"),)
    return (ordered([ordered(row) for row in rows]),)


def _bracketed(text: str) -> Meaning:
    if not (pair := enclosed(text)) or not pair[1]:
        return ()
    brackets, inside = pair
    entries, joints = cut(inside, "[,;]")
    if brackets == "{}" and (joints or "±" in inside):
        return (unordered(list(dict.fromkeys(_parts(with_both_signs(entries))))),)
    if brackets == "{}" and inside.startswith(("∅", r"\{")):
        return (ordered(_parts([inside]), brackets),)  # {8} is 8, but a set of one set is not that set
    if not joints:
        return _read(inside) if brackets in ("()", "[]", "{}") else ()
    return (ordered(_parts(entries), "()" if brackets == "[]" and len(entries) > 2 else brackets),)


def _union(text: str) -> Meaning:
    """A union whose ends are not all numbers, so that its pieces cannot be merged."""
    pieces, joints = cut(text, "∪")
    return (unordered(_parts(pieces), "union"),) if joints else ()
