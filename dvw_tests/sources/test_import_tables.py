import gzip
import json

import polars as pl
import pytest

from dvw_assets.errors import UserError
from dvw_assets.study import UNKNOWN_CAP
from dvw_tests.sources.conftest import jsonl, workbook, write

CHAINS = pl.DataFrame(
    {
        "Problem ID": ["a", "a", "b", "b"],
        "gold": ["007", "007", "1/2", "1/2"],
        "response": [r"\boxed{7}", "<think>\\boxed{8}\n", "</think>So, \\boxed{\\frac12}", "I give up"],
        "tokens": [5, 1200, 30, 4],
        "finish_reason": ["stop", "length", "stop", "stop"],
    }
)


@pytest.mark.parametrize("kind", ["csv", "ndjson", "json", "parquet", "xlsx"])
def test_every_file_format_gives_the_same_study(tmp_path, imported, kind):
    path = tmp_path / f"chains.{kind}"
    if kind == "xlsx":
        write(path, workbook(Chains=[CHAINS.columns, *CHAINS.rows()]))
    else:
        getattr(CHAINS, f"write_{kind}")(path)
    stored = imported(path)
    assert stored.problems["gold"].to_list() == ["007", "1/2"]
    assert (stored.study.caps, stored.study.samples) == ([1200], 2)
    assert stored.graded.select("tokens", "finished", "in_thinking", "answer").rows() == [
        (5, True, False, "7"),
        (1200, False, True, None),
        (30, True, False, r"\frac12"),
        (4, True, False, None),
    ]


def test_answers_alone_are_enough(table):
    stored = table("problem_id,gold,answer\na,4,4\na,4,NaN\na,4,\n")
    assert stored.cuts["answer"].to_list() == ["4", None, None]
    assert stored.study.caps == [UNKNOWN_CAP]
    assert all(lack in stored.notes for lack in ["no cuts", "no text", "no token counts", "by level"])


def test_a_stated_limit_is_the_cap(table):
    stored = table('problem_id,gold,answer,tokens,max_tokens\na,4,4,"2,048",2048\na,4,4,90.0,2048\n')
    assert stored.cuts.select("cap", "tokens", "finished").rows() == [(2048, 2048, False), (2048, 90, None)]


@pytest.mark.parametrize("golds", [{"answer": "4"}, {"answer": "So\n#### 4", "target": "4"}])
def test_a_data_sets_own_answer_is_never_taken_for_the_models(table, golds):
    stored = table(jsonl({"question": "Q", "output": r"\boxed{5}", **golds}), "t.jsonl")
    assert (stored.problems["gold"][0], stored.graded["answer"][0]) == ("4", "5")


def test_ids_that_number_the_rows_do_not_split_a_problem(table):
    stored = table("id,question,gold,answer\n1,Q,4,4\n2,R,4,4\n3,Q,4,5\n")
    assert stored.cuts.select("problem_id", "answer").rows() == [("1", "4"), ("1", "5"), ("2", "4")]


def test_a_key_that_the_first_row_leaves_out_is_still_read(table):
    stored = table(jsonl({"id": 1, "gold": 4}, {"id": 1, "gold": 4, "prediction": 4}), "t.jsonl")
    assert stored.cuts["answer"].to_list() == [None, "4"]


RIGHT, WRONG = r"So \boxed{2}.", r"So \boxed{3}."
ASKED = {"problem": "What is 1 + 1?", "answer": "2"}


@pytest.mark.parametrize(
    "row",
    [
        {**ASKED, "completions": [RIGHT, WRONG], "scores": [[0.1, 0.8], [0.9, 0.2]], "pred": RIGHT},
        {**ASKED, "candidates": [RIGHT, WRONG], "rewards": [0.8, 0.2], "prediction": RIGHT},
        {**ASKED, "response": RIGHT, "responses": [RIGHT, WRONG], "rm_scores": [[0.8], [0.2]]},
        {**ASKED, "outputs": [{"text": RIGHT, "score": 0.8}, {"text": WRONG, "score": 0.2}]},
        {**ASKED, "response 1": RIGHT, "response 2": WRONG, "score 1": 0.8, "score 2": 0.2},
        {**ASKED, "generations": str([RIGHT, WRONG]), "reward": "[0.8, 0.2]"},
        {"idx": 0, "gt": "2", "pred": ["2", "3"], "score": [True, False], "pred_score": [0.8, 0.2]},
    ],
    ids=range(7),
)
def test_each_listed_chain_is_read_with_its_score_and_no_pick_of_them(table, row):
    assert table(jsonl(row), "t.jsonl").graded.select("correct", "score").rows() == [
        (True, 0.8),
        (False, 0.2),
    ]


def test_a_single_answer_beside_unusual_lists_needs_a_word_from_the_user(table):
    content = jsonl({**ASKED, "solutions": [RIGHT, WRONG], "prediction": "2"})
    with pytest.raises(UserError, match="--column text=solutions or --column text=prediction"):
        table(content, "t.jsonl")
    assert table(content, "t.jsonl", columns={"text": "solutions"}).graded["correct"].to_list() == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "content",
    [
        "id,output,answer,passed\na,The answer is 5,5,no\nb,The answer is 6,6,yes\n",
        "id,response,answer,truth\na,The answer is 5,5,4\nb,The answer is 6,6,6\n",
        "id,response,answer,correct\na,The answer is 5,4,False\nb,The answer is 6,6,True\n",
        "id,response,answer\na,The answer is 5,4\nb,The answer is 6,6\n",
    ],
    ids=range(4),
)
def test_the_values_tell_whose_the_answer_column_is(table, content):
    assert table(content).graded["correct"].to_list() == [False, True]


@pytest.mark.parametrize(
    ("column", "values", "modes"),
    [
        ("sampling_temperature", ("0", "1"), ["greedy", "temperature-1"]),
        ("temperature", ("0.70", "0.7"), ["default"]),
        ("top_p", ("0.9", "1.0"), ["top_p-0.9", "top_p-1"]),
        ("max_tokens", ("10", "20"), ["cap-10", "cap-20"]),
        ("run", ("11", "22"), ["default"]),
    ],
)
def test_chains_that_were_sampled_differently_are_different_arms(table, column, values, modes):
    rows = "".join(f"{problem},4,4,{value}\n" for problem in "ab" for value in values)
    assert [arm.mode for arm in table(f"id,gold,answer,{column}\n{rows}").study.arms] == modes


def test_the_account_tells_the_columns_the_first_chain_and_last_the_warnings(table):
    rows = ["a,Al has 3.,How many?,3,3,x,h", "a,Al has 3.,How many?,3,4,x,h", "b,Bo has 2.,How many?,2,2,y,h"]
    content = "\n".join(["key,story,ask,gold,reply,set,host", *rows])
    stored = table(content, columns={"id": "key", "question": "{story} {ask}", "subject": "set"})
    assert stored.problems["subject"].to_list() == ["x", "y"]
    lines = stored.account.splitlines()
    assert lines[0].startswith("- Read: id from `key`; question from `story`, `ask`; gold from `gold`")
    assert lines[1] == "- Ignored: `host`."
    assert "  question: Al has 3. How many?" in lines
    assert lines[-1].startswith("Warning: Problems with fewer than 2 chains")


def test_qwen_maths_verdicts_differ_only_where_it_ruined_the_gold(shared, imported):
    path = shared / "peer_formats/qwen_math/math_cot_20.jsonl.gz"
    graded, rows = (
        imported(path).graded,
        [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()],
    )
    assert sorted(graded["score"]) == sorted(score for row in rows for (score,) in row["pred_score"])
    assert (graded.height, graded["source_correct"].sum(), graded["correct"].sum()) == (160, 143, 151)
    differing = graded.filter(pl.col("correct") != pl.col("source_correct"))
    assert set(differing.select("problem_id", "answer").rows()) == {("3", r"4:30 \text{ p.m.}")}
    assert (rows[3]["answer"], rows[3]["gt"]) == (r"\text{4:30 p.m.}", "4:30p..")


def test_a_whole_last_line_is_never_dropped_as_torn(table):
    with pytest.raises(UserError, match="line 2 is not valid JSON"):
        table('{"id": 1, "gold": 1, "answer": 1}\n{"id": 2, "gold": 1, "answer": 1,}\n', "t.jsonl")


def test_model_paths_stay_out_of_the_study(table):
    models = ["/home/alice/a/ckpt", r"C:\alice\b\ckpt", "../.."]
    stored = table("model,id,gold,answer\n" + "".join(f"{model},../p,4,4\n" for model in models))
    assert [model.id for model in stored.study.models] == ["ckpt", "ckpt-2", ".."]
    assert "alice" not in stored.study.model_dump_json()
    assert len(stored.cuts) == 3


def test_several_tables_are_pooled_only_when_told(tmp_path, imported):
    for name in ("one", "two"):
        CHAINS.write_csv(tmp_path / f"{name}.csv")
    with pytest.raises(UserError, match="pass --model"):
        imported(tmp_path)
    stored = imported(tmp_path, model="m")
    assert stored.study.samples == 4
    assert "word for word, kept as samples: 4" in stored.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,answer\na,4\n", "no column for the gold"),
        ("gold,answer\n4,4\n", "no column for the problem's id"),
        ("id,gold,answer,tokens\na,4,4,many\n", "line 2: tokens"),
        ("id,gold,answer,temp\na,4,4,hot\n", "line 2: the temperature 'hot' is not a number"),
        ("id,response,answer\na,So 4.\\boxed{4},4\n", "no gold answers, or else they are in `answer`"),
        ("id,response,answer,correct\na,I think five,5,no\n", "may be the gold or the model's"),
        ("id,gold,output,response\na,4,It is 4,It is 5\n", "each could be the text"),
        ("id,gold,answer,shots\na,4,4,0\na,4,5,5\nb,1,1,0\nb,1,1,5\n", "pass --column mode=shots"),
        ("id,gold,answer,style\na,4,4,cot\na,4,5,terse\nb,1,1,cot\nb,1,1,terse\n", "--column mode=style"),
        ("model,id,gold,answer\nm,a,4,4\nM,a,4,4\n", "differ only in letter case"),
        (
            "id,seed,gold,answer\n" + "a,1,4,4\na,2,4,4\n" + "a,1,4,5\na,2,4,5\n" * 2,
            "line 4: this and 3 more chains",
        ),
        ("id;gold;answer\na;2,5;2,5\n", "one number or a list"),
        ("id,gold,answer\na,#DIV/0!,4\n", "marks a missing value"),
    ],
)
def test_what_is_missing_or_ambiguous_is_named(table, content, message):
    with pytest.raises(UserError, match=message):
        table(content)
