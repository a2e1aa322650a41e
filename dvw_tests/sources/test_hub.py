import io
import json
import socket
import threading
from pathlib import Path

import polars as pl
import pytest
from huggingface_hub import constants

from dvw_assets.errors import UserError
from dvw_assets.sources import hub as hub_module
from dvw_assets.study import Problems
from dvw_tests.sources.conftest import load_problems
from dvw_tests.sources.mock_hub import MockHub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    resolve = socket.getaddrinfo

    def resolve_loopback_only(host, *rest, **options):
        if host != "127.0.0.1":
            pytest.fail(f"the client tried to leave the mock for {host}")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        # The client builds this template from its endpoint once, on import.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def one_problem(answer):
    return json.dumps({"problem": "Q", "answer": answer}).encode()


def configs(names, splits):
    def files(name):
        return [{"split": split, "path": f"{name}/{split}-*"} for split in splits]

    return {"configs": [{"config_name": name, "data_files": files(name)} for name in names]}


def load(source="owner/set", **fields):
    return load_problems(Problems(source=source, **fields), Path("nowhere"))[:, :4]


def test_math500_layout_gives_the_published_subset(hub, shared):
    hub.files = {"README.md": b"", "test.jsonl": (shared / "problems/math500_test.jsonl").read_bytes()}
    published = json.loads((shared / "published/subset_ids.json").read_text())
    assert load(per_level=43)["problem_id"].to_list() == [id_ for ids in published.values() for id_ in ids]


def test_gsm8k_layout_fetches_only_the_split_asked_for(hub):
    hub.card = configs(["main", "socratic"], ["train", "test"])
    for number, name in enumerate(["main/train", "main/test", "socratic/train", "socratic/test"]):
        rows = parquet(question=["Q"], answer=[f"2 * 3 = <<2*3=6>>6\n#### {number},000"])
        hub.files[f"{name}-00000-of-00001.parquet"] = rows
    assert load()["gold"].to_list() == ["1,000"]
    assert hub.fetched == {"main/test-00000-of-00001.parquet"}
    assert load(config="socratic", split="train")["gold"].to_list() == ["2,000"]


def test_aime_layout_has_only_a_train_split(hub):
    hub.card = {
        "configs": [{"config_name": "default", "data_files": [{"split": "train", "path": "*.parquet"}]}]
    }
    hub.files = {
        "aime.parquet": parquet(ID=["I-1"], Problem=["Q"], Solution=["Long."], Answer=[33]),
        "old/aime.parquet": b"outside the pattern",
    }
    assert load().rows() == [(1, "I-1", "Q", "33")]


def test_mmlu_layout_numbers_rows_across_shards(hub):
    hub.card = configs(["all", "anatomy"], ["test", "dev"])
    for shard, gold in enumerate([0, 3]):
        rows = parquet(question=["Q"], choices=[["w", "x", "y", "z"]], answer=[gold])
        hub.files[f"all/test-0000{shard}-of-00002.parquet"] = rows
    assert load(config="all").select("problem_id", "gold").rows() == [("1", "A"), ("2", "D")]
    with pytest.raises(UserError, match=r"several configs.*all, anatomy"):
        load()
    with pytest.raises(UserError, match="no split 'valid'"):
        load(config="all", split="valid")


def test_arc_layout_mixes_letters_and_numbers(hub):
    hub.card = configs(["ARC-Easy"], ["test"])
    choices = [{"text": ["hot", "cold"], "label": labels} for labels in (["A", "B"], ["1", "2"])]
    rows = parquet(id=["m1", "m2"], question=["Q", "R"], choices=choices, answerKey=["A", "2"])
    hub.files = {"ARC-Easy/test-00000-of-00001.parquet": rows}
    problems = load()
    assert problems["gold"].to_list() == ["A", "B"]
    assert problems["question"][1].startswith("R\n\nA. hot\nB. cold\n\n")


@pytest.mark.parametrize(
    "names",
    [
        ["data/test-00000-of-00001.jsonl", "data/train-00000-of-00001.jsonl", "test.jsonl"],
        ["test/part.jsonl", "train/test.jsonl"],
        ["my_eval2.jsonl", "contest.jsonl", "train.jsonl"],
        ["problems.jsonl", "dataset_infos.json", "problems.csv", ".hidden/test.jsonl"],
    ],
)
def test_without_a_card_names_decide(hub, names):
    hub.files = {name: one_problem(name) for name in names}
    assert load()["gold"].to_list() == names[:1]


def test_each_failure_has_its_cure(hub, monkeypatch):
    hub.files = {"loader.py": b""}
    with pytest.raises(UserError, match="no loading script"):
        load()
    with pytest.raises(UserError, match="nor a data set on the hub"):
        load("owner/misspelt")
    with pytest.raises(UserError, match="there is no file"):
        load("tables/problems.csv")
    hub.files, hub.gated = {"test.jsonl": one_problem("1")}, True
    with pytest.raises(UserError, match=r"gated.*HF_TOKEN"):
        load()
    monkeypatch.setattr(hub_module, "MAX_DOWNLOAD_BYTES", 10)
    with pytest.raises(UserError, match="over the limit"):
        load()


def test_no_network(hub, monkeypatch):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(UserError, match="Check the network"):
        load()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="offline"):
        load()
