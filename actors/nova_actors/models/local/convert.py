"""Turns a SmolLM2 checkpoint into a 4-bit GGUF file, one tensor at a time and without torch."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Quant = gguf.GGMLQuantizationType


def convert(checkpoint: Path, target: Path, advance: Callable[[int, int], None]) -> None:
    config = _load(checkpoint / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    _describe_model(writer, config)
    _describe_tokenizer(writer, checkpoint)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = _map_tensors(checkpoint / "model.safetensors")
    for done, (name, bfloat16) in enumerate(tensors.items(), 1):
        weights = (bfloat16.astype(np.uint32) << 16).view(np.float32)
        if heads := rotary_heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs; the checkpoint pairs each half of a head with the other.
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        quant = Quant.F32 if weights.ndim == 1 else Quant.Q8_0 if "embed_tokens" in name else Quant.Q4_0
        stored_name = names.get_name(name, try_suffixes=(".weight",))
        assert stored_name
        writer.add_tensor(stored_name, gguf.quantize(weights, quant), raw_dtype=quant)
        advance(done, len(tensors))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _load(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _map_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """The safetensors library cannot hand bfloat16 to numpy, so the tensors are mapped as raw words."""
    data = np.memmap(path, mode="r")
    start = 8 + int(data[:8].view("<u8")[0])
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    return {
        name: data[start:][slice(*entry["data_offsets"])].view(np.uint16).reshape(entry["shape"])
        for name, entry in header.items()
    }


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    tokenizer = _load(checkpoint / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_load(checkpoint / "tokenizer_config.json")["chat_template"])
