"""What is stored is reused, never mixed with other settings and never overwritten."""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from dvw_assets.errors import UserError
from dvw_assets.store.trace_files import parse_trace_file, write_trace_file
from dvw_assets.store.traces import encode_traces

CHAIN = ["mode", "problem_id", "sample"]


def answers(lab):
    pipeline = lab.pipeline()
    assert not any(receipt.faults for receipt in pipeline.ensure_traces().values())
    return pipeline.whole("forced_answers")


def test_more_problems_samples_and_caps_add_to_what_is_stored(lab, fill):
    assert fill() == 2 * 6 * 4
    assert fill() == 0
    files, before = lab.trace_files(), answers(lab)
    lab.write_problems(8)
    assert fill() == 2 * 2 * 4
    lab.edit(samples=5)
    assert fill() == 2 * 8
    lab.edit(caps=[4, 8, 16, 32])
    assert fill(forcing_only=True) == 0
    assert files.items() < lab.trace_files().items()
    grown = answers(lab)
    assert_frame_equal(grown.join(before, on=[*CHAIN, "cap"], how="semi"), before)

    lab.root.joinpath("traces").rename(lab.folder / "elsewhere")
    assert fill() == 2 * 8 * 5
    assert_frame_equal(answers(lab), grown)


def test_a_larger_cap_continues_only_the_unfinished_chains(lab, fill):
    lab.edit(caps=[8, 16])
    fill()
    short = lab.chains()
    lab.edit(caps=[8, 16, 64])
    assert fill(forcing_only=True) == 0
    assert 0 < fill() == (~short["stopped"]).sum() < short.height
    whole = lab.chains().drop_nulls("token_ids").filter(pl.col("length_tokens") > 16)
    starts = whole.select("settings", "problem_id", "sample", pl.col("token_ids").list.head(16))
    assert_frame_equal(starts, short.filter(~pl.col("stopped")).select(starts.columns), check_row_order=False)
    assert answers(lab).height == 3 * short.height


def test_a_taper_stops_the_later_chains_early(lab, fill):
    lab.edit(taper={"16": 2, "32": 1})
    fill()
    assert dict(answers(lab).group_by("cap").agg(pl.col("sample").max()).rows()) == {8: 3, 16: 1, 32: 0}
    longest = dict(lab.chains().group_by("sample").agg(pl.col("length_tokens").max()).rows())
    assert longest == {0: 32, 1: 16, 2: 8, 3: 8}


def test_a_told_mode_has_chains_of_its_own_at_each_cap(lab, fill):
    lab.edit(modes={"told": {"instruction": "Use {cap} tokens."}})
    assert fill() == 6 * 4 * 3
    assert len(set((lab.folder / "sampled").read_text().split())) == 6 * 4 * 3
    assert (answers(lab)["told_cap"] == answers(lab)["cap"]).all()


def test_changed_settings_are_refused_with_the_difference(lab, fill):
    think = [each for each in lab.pipeline().study.partitions if each.mode == "think"]
    fill(think[:1])
    files = lab.trace_files()
    lab.fields["modes"]["think"]["temperature"] = 0.5
    lab.edit()
    with pytest.raises(UserError, match=r"temperature: 1\.0 is stored, and the study now says 0\.5"):
        fill(think[1:])
    assert lab.trace_files() == files


def test_other_weights_are_refused(lab, fill, monkeypatch):
    from dvw_tests.scripted_engine import ScriptedEngine

    fill()
    lab.edit(samples=5)
    quantized = property(lambda _: {"weights": "/models/tiny-q4.gguf"}, lambda *_: None)
    monkeypatch.setattr(ScriptedEngine, "provenance", quantized, raising=False)
    with pytest.raises(UserError, match=r"'tiny' is expected, and this run has 'tiny-q4\.gguf'"):
        fill()
    assert lab.stored_count() == 12


def test_a_model_folder_may_move_but_not_be_retrained(lab, fill, tiny_folder):
    fill()
    moved = shutil.copytree(tiny_folder, lab.folder / "tiny")
    lab.edit(samples=5, models=[{"id": "../../tiny"}])
    assert fill() == 12
    weights = moved / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-50_000] + bytes(50_000))
    lab.edit(samples=6)
    with pytest.raises(UserError, match=r"sha256: .* is stored"):
        fill()


def test_a_new_gold_regrades_and_a_new_question_regenerates(lab, fill):
    fill()
    right = lab.pipeline().graded()["correct"]
    lab.write_problems(6, gold="3")
    assert fill() == 0
    now_right = lab.pipeline().graded()["correct"]
    assert now_right.any()
    assert not (now_right & right).any()
    file = lab.root / "problems.jsonl"
    file.write_text(file.read_text().replace("What is 2 - 0?", "What is 3 - 0?"))
    assert fill() == 2 * 4


def test_one_changed_partition_regrades_only_itself(lab, fill):
    fill()
    lab.pipeline().graded()
    next(lab.root.glob("traces/tiny/think/level2/*")).unlink()
    pipeline = lab.pipeline()
    pipeline.graded()
    assert {partition for _, partition in pipeline.built} == {("tiny", "think", 2)}


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:99] + b"?" + data[100:]])
def test_a_damaged_file_is_named_set_aside_and_regenerated(lab, fill, damage, capsys):
    fill()
    files = lab.trace_files()
    victim = min(files)
    victim.write_bytes(damage(files[victim]))
    assert f"Damaged: {victim}" in lab.dvw("status", "small")
    assert fill() == 4
    assert str(victim) in capsys.readouterr().out
    assert lab.trace_files() == files
    assert next(lab.root.glob("set_aside/**/*.parquet")).read_bytes() == damage(files[victim])


def test_a_damaged_derived_table_is_rebuilt(lab, fill):
    fill()
    before = lab.pipeline().graded()
    next(lab.root.glob("derived/answer_clusters/**/*.parquet")).write_bytes(b"PAR1")
    assert_frame_equal(lab.pipeline().graded(), before)


def rewrite(path, change):
    file = parse_trace_file(path)
    return write_trace_file(path.parent, file.key, None, encode_traces(change(pl.read_parquet(path))))


def test_rival_files_of_one_problem_count_once(lab, fill):
    fill()
    before = answers(lab)
    rewrite(min(lab.trace_files()), lambda rows: rows.with_columns(provenance=pl.lit("{}")))
    assert lab.stored_count() == 13
    assert_frame_equal(answers(lab), before)


@pytest.mark.parametrize(
    ("field", "check"),
    [
        (pl.field("tokens") + 99, "a cut is no longer than its cap"),
        (pl.lit(True).alias("finished"), "a finished chain has one answer at all larger caps"),
        (pl.field("forced_tokens") * 0 - 1, "schema"),
    ],
)
def test_a_broken_invariant_fails_its_check_and_writes_no_table(lab, fill, field, check):
    partition = lab.pipeline().study.partitions[0]
    fill([partition])
    for path in lab.trace_files():
        rewrite(
            path,
            lambda rows: rows.with_columns(pl.col("cuts").list.eval(pl.element().struct.with_fields(field))),
        )
        path.unlink()
    receipt = lab.pipeline().attempt("forced_answers", partition)
    assert not receipt.checks[check].passed
    assert not receipt.files
    with pytest.raises(UserError, match="fails its checks"):
        lab.pipeline().graded()
