import polars as pl
import pytest

from dvw_assets.errors import UserError
from dvw_tests.sources.conftest import jsonl, write

STAMP = "2026-03-01T10-00-00.123456"


def write_lines(path, rows):
    write(path, jsonl(*rows))


def test_real_lm_eval_samples(shared, imported):
    folder = shared / "peer_formats/lm_eval"
    lines = pl.read_ndjson(next(folder.glob("samples_*")))
    stored = imported(folder)
    assert stored.study.caps == [512]
    assert stored.study.arms[0].model.startswith("mem_Qwen3-93M")
    assert stored.problems.sort("problem_id").select("level", "question", "gold").rows() == [
        (int(doc["level"][-1]), doc["problem"], doc["answer"]) for doc in lines["doc"]
    ]
    assert stored.cuts["text"].to_list() == [texts[0][0] for texts in lines["resps"]]


def test_lm_eval_repeats_count_once_whatever_the_filters(tmp_path, imported):
    for model, temperature in [("org__a", 0.7), ("org__b", 0)]:
        line = {
            "doc_id": 0,
            "target": "Nine twice.\n#### 18",
            "arguments": [["Q: ?", {"temperature": temperature}]],
            "resps": [["The answer is 18.", "The answer is 18.", "The answer is 9."]],
        }
        lines = [{**line, "filter": name} for name in ("score-first", "maj@3")]
        write_lines(tmp_path / model / f"samples_gsm8k_{STAMP}.jsonl", lines)
    stored = imported(tmp_path)
    assert stored.study.arms == [("a", "temperature-0.7"), ("b", "greedy")]
    assert stored.graded["answer"].to_list() == ["18", "18", "9"] * 2
    assert stored.problems[:, :4].rows() == [(1, "gsm8k/0", "Q: ?", "18")]
    assert "another filter, skipped: 2" in stored.notes


def test_lm_eval_is_greedy_without_do_sample_and_any_field_can_be_the_subject(tmp_path, imported):
    settings = {"do_sample": False, "temperature": 0.7, "max_tokens": 96}
    line = {
        "doc_id": 0,
        "doc": {"area": "sums"},
        "target": "2",
        "arguments": [["Q", settings]],
        "resps": [["2"]],
    }
    write_lines(tmp_path / f"samples_t_{STAMP}.jsonl", [line])
    stored = imported(tmp_path, columns={"subject": "area"})
    assert (stored.study.arms[0].mode, stored.study.caps) == ("greedy", [96])
    assert stored.problems["subject"].to_list() == ["sums"]
    with pytest.raises(UserError, match="holds 0 subjects"):
        imported(tmp_path, columns={"subject": "arena"})
    with pytest.raises(UserError, match="fixed columns"):
        imported(tmp_path, columns={"gold": "area"})


def test_lighteval_choices_may_be_one_string_of_letters(tmp_path, imported):
    doc = {"id": "7", "query": "Q", "choices": "ABCDEFGHIJ", "gold_index": 8}
    rows = pl.DataFrame([{"doc": doc, "model_response": {"text": ["Answer: I", "Answer: B"]}}])
    rows.write_parquet(tmp_path / f"details_mmlu_pro|0_{STAMP}.parquet")
    assert imported(tmp_path).graded["correct"].to_list() == [True, False]


def test_real_flat_lighteval_details(shared, imported):
    folder = shared / "peer_formats/lighteval/2025-05_pythia-14m"
    first = pl.read_parquet(next(folder.glob("details_*"))).row(0, named=True)
    stored = imported(folder)
    assert (len(stored.problems), stored.study.samples, stored.study.caps) == (30, 32, [2048])
    chains = stored.cuts.filter(problem_id=stored.problems["problem_id"][0])
    assert chains["text"].to_list() == first["predictions"]
    assert chains["tokens"].to_list() == [len(ids) for ids in first["cont_tokens"][0]]
    assert stored.problems["gold"][0] == first["gold"][0]


def test_real_nested_lighteval_details_keep_only_generated_tasks(shared, imported):
    folder = shared / "peer_formats/lighteval/v0.13_dummy"
    stored = imported(folder)
    assert stored.problems.select("problem_id", "gold").row(0) == ("squad_v2_0/5230", "Colonizing empires")
    assert "generate no text, skipped: 2" in stored.notes
    with pytest.raises(UserError, match="generates no text"):
        imported(next(folder.glob("details_anli*")))


def test_lighteval_finds_its_results_in_their_own_tree(tmp_path, imported):
    path = tmp_path / "details/org/m" / STAMP / f"details_aime24|0_{STAMP}.parquet"
    path.parent.mkdir(parents=True)
    doc = {"id": "7", "query": "Q", "choices": ["204"], "gold_index": 0, "generation_size": 3}
    response = {"text": [r"\boxed{204}", "So"], "output_tokens": [[1, 2], [1, 2, 3]]}
    pl.DataFrame([{"doc": doc, "model_response": response}]).write_parquet(path)
    write_lines(
        tmp_path / f"results/org/m/results_{STAMP}.json", [{"config_general": {"model_name": "org/m"}}]
    )
    assert imported(tmp_path).graded.select("model", "tokens", "finished", "answer").rows() == [
        ("m", 2, None, "204"),
        ("m", 3, False, None),
    ]


def test_real_nemo_skills_seeds_become_samples(shared, imported):
    folder = shared / "peer_formats/nemo_skills/with_text"
    stored = imported(folder)
    for seed in range(3):
        lines = pl.read_ndjson(folder / f"output-rs{seed}.jsonl").sort("id")
        assert stored.cuts.filter(sample=seed)["answer"].to_list() == [
            answer or None for answer in lines["predicted_answer"]
        ]
    assert stored.study.levels == [1, 2, 3, 4, 5]


def test_nemo_skills_without_golds_keeps_its_verdicts(tmp_path, imported):
    for seed, answers in enumerate([["1", "8"], ["2", "9"]]):
        lines = [{"predicted_answer": answer, "symbolic_correct": answer == "2"} for answer in answers]
        write_lines(tmp_path / f"output-rs{seed}.jsonl", lines)
    stored = imported(tmp_path)
    assert stored.graded["correct"].to_list() == [False, True, False, False]
    assert "the source's own verdicts: 2" in stored.warnings


def test_two_formats_are_not_mixed(shared, imported):
    with pytest.raises(UserError, match="mixes the formats"):
        imported(shared / "peer_formats")
