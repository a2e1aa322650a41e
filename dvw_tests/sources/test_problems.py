import gzip
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from dvw_assets.errors import UserError
from dvw_assets.sources import local_source
from dvw_assets.study import Problems
from dvw_tests.sources.conftest import load_problems, workbook

ROWS = [(1, "a", "Agent, licensed?", "007"), (1, "b", 'Half of "one"\nis?', "1/2"), (2, "c", "10³?", "1,000")]
CSV = (
    'id,level,question,answer\na,1,"Agent, licensed?",007\nb,1,"Half of ""one""\nis?",1/2\nc,2,10³?,"1,000"\n'
)
OBJECTS = [dict(zip(["level", "id", "question", "answer"], row, strict=True)) for row in ROWS]
JSONL = "".join(json.dumps(row) + "\n" for row in OBJECTS)
SHEET = [["level", "id", "question", "answer"], *ROWS]
NUMBER = re.compile(r"\d+(?:\.\d+)?")
IMPLIED_NUMBERS = {"%": "100", "average": "3", "half": "2", "squared": "2", "square root": "0.5"}


@pytest.fixture
def load(tmp_path):
    def load(content, name="set.csv", **fields):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_problems(Problems(source=name, **fields), tmp_path)[:, :4]

    return load


def test_subset_is_the_published_one_and_grows_by_adding(shared):
    def subset(per_level):
        spec = Problems(source="math500_test.jsonl", levels=[2, 3, 4, 5], per_level=per_level)
        return load_problems(spec, shared / "problems")["problem_id"].to_list()

    published = json.loads((shared / "published/subset_ids.json").read_text())
    assert subset(43) == [id_ for level in "2345" for id_ in published[level]]
    assert set(subset(1)) < set(subset(5)) < set(subset(6)) < set(subset(43)) < set(subset(90))


@pytest.mark.parametrize(("name", "count"), [("gsm8k_test", 1319), ("aime24", 30), ("aime25", 30)])
def test_real_sets_have_whole_numbers_as_golds(shared, name, count):
    problems = load_problems(Problems(source=f"{name}.jsonl"), shared / "problems")
    assert problems["gold"].str.contains(r"^-?[\d,]+$").sum() == len(problems) == count
    assert set(problems["level"]) == {1}


def test_a_boxed_solution_gives_the_stated_answer(shared):
    stated, boxed = (
        load_problems(Problems(source="math500_test.jsonl", answer_column=column), shared / "problems")
        for column in ("answer", "solution")
    )
    differing = [
        (one, other) for one, other in zip(stated["gold"], boxed["gold"], strict=True) if one != other
    ]
    assert len(differing) <= 1  # one solution boxes its answer in two forms
    assert all(one in other for one, other in differing)


def test_starter_golds_follow_from_the_numbers_in_their_questions():
    spec = Problems(source="starter")
    problems = load_problems(spec, Path("anywhere"))
    assert Counter(problems["level"]) == {1: 12, 2: 12, 3: 12}
    working = dict(pl.read_ndjson(local_source(spec, Path())).select("id", "working").rows())
    for _, problem_id, question, gold, *_ in problems.rows():
        assert eval(working[problem_id]) == pytest.approx(int(gold))
        implied = {number for word, number in IMPLIED_NUMBERS.items() if word in question}
        assert set(NUMBER.findall(working[problem_id])) <= set(NUMBER.findall(question)) | implied


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("set.csv", CSV),
        ("SET.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("set.csv", "My problems, by level\n\n" + CSV.replace("id,level", "ID, Level ") + ",,,\n\n"),
        ("set.csv", pl.DataFrame(OBJECTS).write_csv(separator=";")),
        ("set.tsv", pl.DataFrame(OBJECTS).write_csv(separator="\t")),
        ("set.csv.gz", gzip.compress(CSV.encode(), mtime=0)),
        ("set.jsonl", "\n" + JSONL.replace('"level": 2', '"level": "Level 2"')),
        ("set.json", JSONL),
        ("set.json", json.dumps(OBJECTS, indent=1)),
        ("set.json", json.dumps({"version": 2, "data": OBJECTS})),
        ("set.csv", CSV.encode("cp1252")),
        ("set.csv", CSV.replace("Agent, ", "Agent,\xa0")),
        ("set.txt", pl.DataFrame(OBJECTS).write_csv(separator="\t").encode("utf-16")),
        ("set.xlsx", workbook(Notes=[["Made in May"]], Set=[["My problems"], [], *SHEET])),
    ],
    ids=range(14),
)
def test_every_way_of_saving_gives_the_same_problems(load, name, content):
    assert load(content, name).rows() == ROWS


@pytest.mark.parametrize("question", ["Is £5 enough?", "Où?", "½ × 90°?", "Zoë’s €2 – or ¥3?"])
def test_a_short_windows_file_keeps_its_letters(load, question):
    assert load(f"question,answer\r\n{question},1\r\n".encode("cp1252"))["question"].to_list() == [question]


def test_another_encoding_or_sheet_can_be_named(load):
    assert (
        load("question,answer\nСколько?,1\n".encode("cp1251"), encoding="cp1251")["question"][0] == "Сколько?"
    )
    assert load(workbook(A=SHEET[:2], B=SHEET), "set.xlsx", sheet="b").rows() == ROWS


@pytest.mark.parametrize(
    ("content", "fields", "question"),
    [
        ("Story,Question,Answer\nAl has 3 pens.,How many?,3\n", {}, "Al has 3 pens.\n\nHow many?"),
        ("No.,Problem,Question,Answer\n1,P1,2+1,3\n", {}, "2+1"),
        ("Question,Problem,Answer\n1,2+1,3\n", {}, "2+1"),
        ("Problem,Question,Answer\nSums,What is 2+1?,3\n", {}, "What is 2+1?"),
        ("passage,question,options,label,answer\n,2+1,,,3\n", {}, "2+1"),
        ("x,y,answer\n6,2,3\n", {"question": r"Find \frac{x}{y} + 0^{2}"}, r"Find \frac{6}{2} + 0^{2}"),
        ("x,y,answer\nAdd.,2+1,3\n", {"question": r"{x}\n{y}"}, "Add.\n2+1"),
    ],
    ids=range(7),
)
def test_the_values_decide_what_is_asked(load, content, fields, question):
    assert load(content, **fields).select("question", "gold").rows() == [(question, "3")]


@pytest.mark.parametrize(
    "row",
    [
        {"options": "a ) red , b ) green , c ) blue", "correct": "b"},
        {"options": "(A) red (B) green (C) blue", "answer": "(B)"},
        {"options": ["A. red", "B. green", "C. blue"], "label": ["B"], "answer": None},
        {"Choice 1": "red", "Choice 2": "green", "Choice 3": "blue", "answer": "green"},
        {"possible answers": "A) red B) green C) blue", "answer": "B"},
        {"options": "1) red 2) green 3) blue", "answer": 2},
        {"candidates": ["red", "green", "blue"], "answer": "green"},
        {"1": "red", "2": "green", "3": "blue", "answer": 2},
    ],
    ids=range(8),
)
def test_options_are_lettered_once_however_they_are_kept(load, row):
    ((_, _, question, gold),) = load(json.dumps({"question": "Which?", **row}), "set.jsonl").rows()
    assert question.startswith("Which?\n\nA. red\nB. green\nC. blue\n\n")
    assert gold == "B"


def test_objects_hold_golds_and_data_that_is_not_asked(problem_set):
    row = {
        "table": "Al | 3",
        "cells": {"Name": ["Al Bo", "Cy Di"]},
        "question": "Who?",
        "answers": {"text": ["Al", "Al Bo"]},
    }
    table, account = problem_set(json.dumps(row), "set.jsonl")
    assert table.select("question", "gold", "aliases").rows() == [("Al | 3\n\nWho?", "Al", ["Al Bo"])]
    assert "Warning" not in account


def test_one_question_with_single_backslashes_among_many_is_mended(load):
    questions = [rf"Find $\frac{{{number}}}{{2}} \times 2$." for number in range(30)]
    lines = [json.dumps({"question": question, "answer": 1}) for question in questions]
    lines[3] = lines[3].replace("\\\\", "\\")
    assert load("\n".join(lines), "set.jsonl")["question"].to_list() == questions


def test_json_numbers_keep_their_spelling(load):
    lines = "".join(f'{{"question": "Q", "answer": {gold}}}\n' for gold in ["1.50", "0", "1e3", "2" * 30])
    assert load(lines, "set.jsonl")["gold"].to_list() == ["1.50", "0", "1e3", "2" * 30]


def test_columns_can_be_named_or_turned_off(load):
    table = "id,Frage,Lösung,answer,difficulty\nx,Q,4,no,7.5\nx,R,5,no,8\n"
    problems = load(table, question_column="Frage", answer_column="Lösung", id_column="", level_column="")
    assert problems.rows() == [(1, "1", "Q", "4"), (1, "2", "R", "5")]


@pytest.mark.parametrize("golds", [("b", "(C)"), ("2", "3"), ("green", "blue")])
def test_a_choice_is_named_by_letter_position_or_text(load, golds):
    table = "question,A,B,C,answer\n" + "".join(f"Q,red,green,blue,{gold}\n" for gold in golds)
    problems = load(table)
    assert problems["gold"].to_list() == ["B", "C"]
    assert "A. red\nB. green\nC. blue" in problems["question"][0]


def test_a_right_answer_among_wrong_ones_takes_any_place(load):
    header = "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2\n"
    problems = load(header + "".join(f"Q,right {number},bad,worse\n" for number in range(20)))
    assert set(problems["gold"]) == {"A", "B", "C"}
    assert all(f"{gold}. right" in question for _, _, question, gold in problems.rows())


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        (CSV + "a,1,Q,2\n", {}, r"line 6: duplicate id 'a', as at .*line 2"),
        (CSV, {"levels": [1, 3]}, r"no problem of level 3. Its levels are \[1, 2\]"),
        (CSV, {"per_level": 2}, "level 2 has only 1"),
        (CSV + "d,1,Q,1,000\n", {}, "line 6 has 5 cells"),
        (CSV + "d,1,Q,\n", {}, "line 6: the gold answer is empty"),
        (CSV + "d,1,,3\n", {}, "line 6: the question is empty"),
        (CSV + "d,?,Q,3\n", {}, r"line 6: the level '\?'"),
        (CSV + 'd,1,"Q,3\ne,1,R,4\n', {}, "line 6 has a stray or unclosed quote"),
        (CSV, {"answer_column": "result"}, "no column for answer_column = .result"),
        ("question,answer,Answer\nQ,1,2\n", {}, "two columns are named"),
        ("question,answer\n", {}, "holds no problems"),
        (bytes(range(32)), {}, "too many control characters"),
        (
            "problem,question,answer\nAl has 3 pens and buys 4.,How many now?,7\n",
            {},
            "each could be the question",
        ),
        (
            "question,notice,answer\nHow many remain?,Of 12 riders 5 get off.,7\n",
            {},
            'context_column = "notice"',
        ),
        ("question,x,answer\nDouble x.,1,2\nDouble x.,2,4\n", {}, "may depend on `x`"),
        ("question,answer\nWhy?,It is so because the sky is blue by day\n", {}, "has whole sentences"),
        ("question,answer\nWhat is 3/4?,4-Mar\n", {}, "what a spreadsheet makes of a fraction"),
        ("question;answer\nWhat is 120 * 100?;12.000\n", {}, "point between thousands"),
        (workbook(S=[["question", "answer"], ["9/8?", "1,125"]]), {"name": "s.xlsx"}, "may be a decimal one"),
        (workbook(A=SHEET, B=SHEET), {"name": "s.xlsx"}, "tables on several sheets"),
        ('{"question": "2 \\times 3?", "answer": 6}', {"name": "s.jsonl"}, "write each backslash twice"),
        ("question,A,B,C,answer\nQ,x,y,z,1\n", {}, "positions from 0 or positions from 1"),
        ("question,A,B,C,answer\nQ,x,y,z,A\nR,x,y,z,E\n", {}, "line 3: the gold answer 'E' is no choice"),
        (JSONL[:-9], {"name": "set.jsonl"}, "line 3 is not valid JSON"),
        (CSV, {"name": "set.xls"}, "not a table that dvw reads"),
        (CSV, {"name": "set.parquet"}, "is not Parquet"),
        (gzip.compress(CSV.encode())[:-12], {"name": "set.csv.gz"}, "cannot be read"),
    ],
    ids=range(27),
)
def test_a_mistake_names_its_place(load, content, fields, message):
    with pytest.raises(UserError, match=message):
        load(content, **fields)


def test_finding_the_file_loads_no_table_library():
    check = "import sys, dvw_assets.sources; assert not {'polars', 'huggingface_hub'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
