"""Imports that draw on more than one file: batches, `--problems`, `--tokenizer` and dvw's own studies."""

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from dvw_assets.errors import UserError
from dvw_assets.pipeline.importing import import_study
from dvw_tests.sources.conftest import jsonl, write


@pytest.fixture
def problems(tmp_path_factory):
    content = "id,question,answer,subject\nq1,What is 1+1?,2,sums\nq2,What is 2*3?,6,products\n"
    return write(tmp_path_factory.mktemp("set") / "problems.csv", content)


def reply(name, *answers):
    choices = [{"message": {"content": rf"\boxed{{{each}}}"}, "finish_reason": "stop"} for each in answers]
    body = {"id": f"chat-{name}", "model": "m", "choices": choices, "usage": {"completion_tokens": 7}}
    return {"custom_id": name, "response": {"status_code": 200, "body": body}, "error": None}


def request(name, question, temperature):
    body = {"messages": [{"role": "user", "content": f"Solve. {question}"}], "temperature": temperature}
    return {"custom_id": name, "body": body}


def test_a_batch_takes_its_golds_from_the_problems(table, problems):
    failed = {"custom_id": "q2-2", "response": None, "error": {"code": "expired"}}
    content = jsonl(reply("q2-1", 5), reply("q1", 2, 3), failed, reply("q2-0", 6))
    stored = table(content, "batch.jsonl", problems=problems)
    assert stored.graded.select("problem_id", "correct", "tokens").rows() == [
        *[("q1", True, None), ("q1", False, None)],  # one count for both
        *[("q2", True, 7), ("q2", False, 7)],
    ]
    assert stored.problems.sort("problem_id")["subject"].to_list() == ["sums", "products"]
    assert "Requests that failed, skipped: 1" in stored.warnings
    with pytest.raises(UserError, match="--problems FILE"):
        table(content, "batch.jsonl")
    with pytest.raises(UserError, match="has no problem 'other'"):
        table(jsonl(reply("other", 1)), "batch.jsonl", problems=problems)


def test_a_batchs_requests_tell_its_questions_and_arms(tmp_path, imported, problems):
    write(tmp_path / "in.jsonl", jsonl(request("x", "What is 2*3?", 0), request("y", "What is 2*3?", 1)))
    write(tmp_path / "out.jsonl", jsonl(reply("x", 6), reply("y", 5)))
    graded = imported(tmp_path, problems=problems).graded
    assert graded.select("mode", "problem_id", "correct").rows() == [
        ("greedy", "q2", True),
        ("temperature-1", "q2", False),
    ]


def test_a_prompt_is_matched_to_the_question_that_it_ends_with(table, problems):
    stored = table("prompt,response\nQ: What is 1+1? A: 2. Q: What is 2*3? A:,6\n", problems=problems)
    assert stored.graded.select("problem_id", "correct").rows() == [("q2", True)]


def test_problems_give_real_traces_their_questions(shared, imported):
    traces = shared / "traces/math500_k8/DeepSeek-R1-Distill-Qwen-7B/think/level1.jsonl.gz"
    stored = imported(traces, problems=shared / "problems/math500_test.jsonl")
    assert "peaches" in stored.problems.filter(problem_id="test/algebra/24.json")["question"].item()
    assert not stored.problems["question"].has_nulls()
    assert not stored.warnings


def test_a_tokenizer_counts_only_what_the_source_does_not(table, tmp_path):
    words = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.save(file := str(tmp_path / "tokenizer.json"))
    stored = table("id,gold,response,tokens\na,4,The answer is 4,\na,4,It is 5,90\n", tokenizer=file)
    assert stored.cuts["tokens"].to_list() == [4, 90]


@pytest.fixture
def study(tmp_path):
    def study(name, rows):
        chains = write(tmp_path / f"{name}.csv", "id,question,gold,answer\n" + rows)
        return import_study([chains], name, tmp_path / "data").folder.root

    return study


def test_studies_stand_side_by_side_with_their_problems_matched_by_question(study, imported):
    one = study("one", "1,What is 1+1?,2,2\n2,What is 2*3?,6,6\n")
    two = study("two", "1,What is 2*3?,6,5\n2,What is 1+1?,2,2\n")
    assert imported(one, two).graded.select("model", "problem_id", "answer").rows() == [
        *[("one", "1", "2"), ("one", "2", "6")],
        *[("two", "1", "2"), ("two", "2", "5")],
    ]
    with pytest.raises(UserError, match="has the gold answer '3', but '2'"):
        imported(one, study("three", "1,What is 1+1?,3,3\n"))


def test_no_derived_table_passes_for_chains(table, imported, tmp_path):
    stored = table("id,gold,answer\na,4,4\na,4,5\n")
    assert stored.graded.height == 2
    folder = stored.pipeline.project.folder
    assert imported(folder.root).graded["correct"].to_list() == [True, False]
    with pytest.raises(UserError, match="part of a dvw study"):
        imported(folder.derived)
    for file in folder.derived.rglob("*.parquet"):
        with pytest.raises(UserError):
            imported(write(tmp_path / "copy.parquet", file.read_bytes()))
