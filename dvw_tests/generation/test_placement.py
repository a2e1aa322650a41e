import pytest
from transformers import AutoConfig, Qwen3Config

from dvw_assets.engines.placement import Footprint, bytes_per_number, cache_bytes_per_token, group_gpus
from dvw_assets.engines.protocol import EngineSpec
from dvw_assets.errors import UserError

T4 = 15 * 2**30


def qwen3(weight_bytes, layers, heads):
    config = Qwen3Config(
        num_hidden_layers=layers, num_attention_heads=heads, num_key_value_heads=8, head_dim=128
    )
    return Footprint(weight_bytes, 8800 * cache_bytes_per_token(config), heads)


SMALL, LARGE = qwen3(4.1e9, 28, 16), qwen3(8.0e9, 36, 32)


@pytest.mark.parametrize(
    ("memory", "count", "footprint", "override", "expected"),
    [
        (T4, 2, SMALL, None, [["0"], ["1"]]),
        (T4, 2, LARGE, None, [["0", "1"]]),
        (T4, 2, LARGE, 1, [["0"], ["1"]]),
        (T4, 1, LARGE, None, [["0"]]),
        (T4, 5, LARGE, None, [["0", "1"], ["2", "3"]]),
        (80e9, 2, LARGE, None, [["0"], ["1"]]),
        (T4, 3, qwen3(60e9, 64, 64), None, [["0", "1"]]),  # 3 does not divide the heads
    ],
)
def test_replicas_take_as_few_gpus_as_leave_a_useful_cache(memory, count, footprint, override, expected):
    assert group_gpus({str(n): memory for n in range(count)}, footprint, override) == expected


def test_more_gpus_than_there_are_is_refused():
    with pytest.raises(UserError, match="2 GPUs are visible"):
        group_gpus({"0": T4, "1": T4}, SMALL, 4)


@pytest.mark.parametrize(
    ("kind", "engine", "has_bfloat16", "expected"),
    [
        ("gemma3", "vllm", True, 2),
        ("gemma3", "transformers", False, 4),
        ("glm4", "vllm", False, 4),
        ("qwen3", "vllm", False, 2),
        ("gemma4", "vllm", False, 2),
    ],
)
def test_placement_knows_which_models_load_as_float32_on_a_t4(kind, engine, has_bfloat16, expected):
    config = AutoConfig.for_model(kind).get_text_config()
    assert bytes_per_number(engine, EngineSpec("m", 64), config, has_bfloat16) == expected


@pytest.mark.parametrize(
    ("kind", "dtype", "reason"), [("gemma3", "auto", "shared memory"), ("qwen3", "bfloat16", "GPU has none")]
)
def test_what_a_t4_cannot_run_is_refused_from_the_config_alone(kind, dtype, reason):
    config = AutoConfig.for_model(kind).get_text_config()
    with pytest.raises(UserError, match=reason):
        bytes_per_number("vllm", EngineSpec("m", 64, dtype=dtype), config, has_bfloat16=False)
