import copy
from dataclasses import replace
from datetime import date

import pytest

from dvw_assets.errors import UserError
from dvw_assets.generation.prompts import Prompter
from dvw_assets.pipeline.catalog import open_project
from dvw_assets.study import Arm, Mode

ARM = Arm("tiny", "mode")
DAY = date(2026, 3, 4)


def with_template(vocabulary, template):
    tokenizer = copy.deepcopy(vocabulary.tokenizer)
    tokenizer.backend.chat_template = template
    return replace(vocabulary, tokenizer=tokenizer)


@pytest.mark.parametrize(("mode", "ending"), [("think", ""), ("nothink", "<think>\n\n</think>\n\n")])
def test_the_original_prompt_through_qwen3s_template(vocabulary, shared, tmp_path, mode, ending):
    qwen = with_template(vocabulary, (shared / "chat_templates/Qwen-Qwen3-0.6B.jinja").read_text())
    prompter = Prompter(qwen, ARM, open_project("qwen3_math500", tmp_path).study.modes[mode], DAY)
    assert qwen.decode(prompter.ask("Why?", 0).tokens) == (
        "<|im_start|>user\nWhy?\n\nPlease reason step by step, and put your final answer within \\boxed{}."
        f"<|im_end|>\n<|im_start|>assistant\n{ending}"
    )
    assert not prompter.opens_thinking


def test_a_told_mode_states_its_cap_and_leaves_the_question_alone(vocabulary):
    prompter = Prompter(
        vocabulary, ARM, Mode(instruction="Use {cap} tokens. \\boxed{}", system="Be brief."), DAY
    )
    text = vocabulary.decode(prompter.ask("What is {cap}?", 64).tokens)
    assert "system\nBe brief." in text
    assert "What is {cap}?\n\nUse 64 tokens. \\boxed{}" in text


@pytest.mark.parametrize("template", [{"enable_thinking": False}, {"effort": "high"}])
def test_a_switch_that_the_template_ignores_is_refused(vocabulary, template):
    deaf = with_template(vocabulary, "{{ messages[0].content }}")
    with pytest.raises(UserError, match=f"ignores `{next(iter(template))}`"):
        Prompter(deaf, ARM, Mode(template=template), DAY)


@pytest.mark.parametrize("value", ["false", "No", 0])
def test_a_switch_that_would_be_misread_is_refused(vocabulary, value):
    with pytest.raises(UserError, match="Write `enable_thinking = false`"):
        Prompter(vocabulary, ARM, Mode(template={"enable_thinking": value}), DAY)
