"""Converts a Llama- or Qwen3-style model with a byte-level tokenizer to llama.cpp's format."""

import json
from pathlib import Path

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen3": gguf.MODEL_ARCH.QWEN3}


def convert_to_gguf(model: str | Path, target: Path, *, quantization: str = "F32") -> Path:
    """`model` is a folder or a hub id. `quantization` is that of the matrices: F32, F16, Q8_0 or Q4_0."""
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    config = network.config
    writer = gguf.GGUFWriter(target, config.model_type)
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if quantization == "F32" else f"MOSTLY_{quantization}"])
    _describe_model(writer, config)
    _describe_tokenizer(writer, AutoTokenizer.from_pretrained(model), config.vocab_size)
    names = gguf.get_tensor_name_map(_ARCHITECTURES[config.model_type], config.num_hidden_layers)
    for name, parameter in network.named_parameters():
        weights = parameter.detach()
        if config.model_type == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring channels of a Llama head, and transformers its two halves.
            weights = weights.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType[quantization if weights.ndim == 2 else "F32"]
        packed = gguf.quantize(weights.numpy(), kind)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), packed, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


def _describe_model(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _describe_tokenizer(writer, tokenizer, size):
    types = [gguf.TokenType.NORMAL] * size
    for index, added in tokenizer.added_tokens_decoder.items():
        types[index] = gguf.TokenType.CONTROL if added.special else gguf.TokenType.USER_DEFINED
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")  # GPT-2's way to split text, with each digit on its own
    writer.add_chat_template(tokenizer.chat_template)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(range(size))))
    writer.add_token_types(types)
    writer.add_token_merges([" ".join(pair) for pair in merges])
    # Left unset, the first token would default to id 11.
    writer.add_bos_token_id(tokenizer.eos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
