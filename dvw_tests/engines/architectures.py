"""Tiny random models of the architectures that people put on phones, and some others."""

import torch
import transformers

SMALL = {
    "vocab_size": 300,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "eos_token_id": None,
    "bos_token_id": None,
}
_SLIDING = {"head_dim": 64, "sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
_QWEN3_5 = {
    "head_dim": 64,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}
_EYE = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
_EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 2}

# Those whose layers keep only keys and values. A `vision_config` makes a multimodal checkpoint.
PLAIN = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {},
    "qwen3_moe": {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    "smollm3": {},
    "mistral": {"sliding_window": 6},
    "mistral3": {
        "model_type": "ministral3",
        "head_dim": 64,
        "vision_config": _EYE | {"model_type": "pixtral"},
    },
    "gemma3_text": _SLIDING,
    "gemma3": _SLIDING | {"vision_config": _EYE},
    "gemma4_text": {
        **_SLIDING,
        "num_hidden_layers": 4,
        "layer_types": 2 * _SLIDING["layer_types"],
        "num_kv_shared_layers": 2,
        "vocab_size_per_layer_input": 300,
        "hidden_size_per_layer_input": 8,
        "initializer_range": 0.05,
    },
    "phi3": {},
    "seed_oss": {},
    "gpt2": {},
}
OTHERS = {
    "gemma2": _SLIDING | {"attn_logit_softcapping": 0.5},
    "gpt_oss": _SLIDING | _EXPERTS,
    "granitemoehybrid": {
        **_EXPERTS,
        "layer_types": ["mamba", "attention"],
        "shared_intermediate_size": 32,
        "mamba_n_heads": 4,
        "mamba_d_state": 8,
        "mamba_chunk_size": 8,
    },
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": _QWEN3_5,
    "qwen3_5": _QWEN3_5 | {"vision_config": {"depth": 1, "num_heads": 2, "out_hidden_size": 64, **_EYE}},
}


def save_model(folder, kind, **changes):
    """Returns it with transformers' plainest attention, as the reference."""
    settings, auto = SMALL | (PLAIN | OTHERS).get(kind, {}) | changes, transformers.AutoModelForCausalLM
    if vision := settings.pop("vision_config", None):
        settings = {"text_config": settings, "vision_config": dict(vision)}
        auto = transformers.AutoModelForImageTextToText
    torch.manual_seed(0)
    model = auto.from_config(transformers.AutoConfig.for_model(kind, **settings), attn_implementation="eager")
    model.save_pretrained(folder)
    return model.eval()
