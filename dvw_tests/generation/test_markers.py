"""Each template here is ours, and writes a turn as its family's does."""

import json
from base64 import b64encode

import pytest

from dvw_assets.errors import UserError
from dvw_assets.generation.vocabulary import Vocabulary
from dvw_assets.study import Model
from dvw_tests.generation.conftest import make_task, run_loop, vocabulary_of
from dvw_tests.generation.test_prompts import with_template
from dvw_tests.scripted_engine import ScriptedEngine

ASK = "{{ messages[0].content }}|"
HARMONY_END = "<|end|><|start|>assistant<|channel|>final<|message|>"
FAMILIES = {
    "Gemma 4": (
        "{% if enable_thinking %}<|think|>{% endif %}" + ASK + "{% for turn in messages[1:] %}"
        "{{ turn.content.split('<channel|>')[-1].split('<|channel>')[0] }}{% endfor %}",
        "<|channel>thought\n",
        "<channel|>",
    ),
    "Ministral": ("Draft between [THINK] and [/THINK]." + ASK, "[THINK]", "[/THINK]"),
    "Seed-OSS": (
        "{% set pair = '<seed:think>', '</seed:think>' %}" + ASK,
        "<seed:think>",
        "</seed:think>",
    ),
    "gpt-oss": (
        ASK + "<|start|>assistant{% for turn in messages[1:] %}"
        "<|channel|>analysis<|message|>{{ turn.thinking }}" + HARMONY_END + "{{ turn.content }}{% endfor %}",
        "<|channel|>analysis<|message|>",
        HARMONY_END,
    ),
}


def vocabulary_with(vocabulary, template, **settings):
    return Vocabulary.of(Model(id="m", **settings), with_template(vocabulary, template).tokenizer)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_open_thought_is_closed_before_forcing(vocabulary, tiny_folder, family):
    template, opening, closing = FAMILIES[family]

    class Thinker(ScriptedEngine):
        def reply(self, request):
            return opening + "x" * 99 if request.temperature else "2}"

    engine = Thinker(type("Spec", (), {"model": tiny_folder}))
    vocabulary = vocabulary_with(vocabulary, template)
    [[row]] = run_loop(engine, vocabulary, [make_task(vocabulary, 1, [60], samples=1)])
    assert row["cuts"][0]["in_thinking"]
    assert f"xx\n{closing}\n\nThe final answer" in vocabulary.decode(engine.requests[-1].prompt)
    assert not vocabulary.is_thinking(f"{opening}x{closing}It is")


def test_markers_that_cannot_be_worked_out_are_asked_for(vocabulary):
    template = ASK + "<|begin_reasoning|>"
    with pytest.raises(UserError, match="Set `thinking_start` and `thinking_end`"):
        vocabulary_with(vocabulary, template)
    assert (
        vocabulary_with(vocabulary, template, thinking_start="<a>", thinking_end="<b>").thinking_end == "<b>"
    )


def test_a_repository_with_only_mistrals_tokenizer_is_read(tiny_folder, tmp_path):
    """Its template is silent on thinking, but its vocabulary is not."""
    config = json.loads((tiny_folder / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "mistral"}))
    special = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]", "<pad>", "[THINK]", "[/THINK]"]
    tekken = {
        "config": {
            "pattern": r"\S+|\s",
            "num_vocab_tokens": 256,
            "default_vocab_size": 256 + len(special),
            "default_num_special_tokens": len(special),
            "version": "v13",
        },
        "vocab": [{"rank": n, "token_bytes": b64encode(bytes([n])).decode()} for n in range(256)],
        "special_tokens": [
            {"rank": n, "token_str": each, "is_control": True} for n, each in enumerate(special)
        ],
    }
    (tmp_path / "tekken.json").write_text(json.dumps(tekken))
    (tmp_path / "chat_template.jinja").write_text("<s>[INST]{{ messages[0].content }}[/INST]")
    vocabulary = vocabulary_of(tmp_path)
    prompt = make_task(vocabulary, 1, [8]).chains[0].prompt
    assert (prompt[:2], prompt[-1]) == ([1, 3], 4)
    assert (vocabulary.thinking_start, vocabulary.thinking_end) == ("[THINK]", "[/THINK]")
