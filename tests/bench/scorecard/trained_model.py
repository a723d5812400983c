"""Writes SmolLM2-135M-Instruct as a Q8_0 GGUF. Usage: trained_model.py FILE"""

import json
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

# By name, since only the benchmark's own environment has them.
gguf, hub, numpy, safetensors = map(import_module, ("gguf", "huggingface_hub", "numpy", "safetensors"))

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(name: str) -> Path:
    return Path(hub.hf_hub_download(MODEL, name))


def tensors(config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj.weight": config["num_attention_heads"], "k_proj.weight": config["num_key_value_heads"]}
    for name, stored in sorted(safetensors.deserialize(download("model.safetensors").read_bytes())):
        # A bfloat16 is the upper half of a float32.
        halves = numpy.frombuffer(stored["data"], numpy.uint16).astype(numpy.uint32)
        values = (halves << 16).view(numpy.float32).reshape(stored["shape"])
        # llama.cpp rotates neighbouring rows of a head, and the checkpoint its two halves.
        if heads := rotated.get(name.split("self_attn.")[-1]):
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        yield names.get_name(name, try_suffixes=(".weight",)), values


def add_vocabulary(writer: Any, config: dict[str, Any]) -> None:  # noqa: ANN401
    tokenizer = json.loads(download("tokenizer.json").read_text(encoding="utf-8"))
    vocabulary = tokenizer["model"]["vocab"]
    special = {it["id"] for it in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([gguf.TokenType.CONTROL if it in special else gguf.TokenType.NORMAL for it in range(len(vocabulary))])
    writer.add_token_merges([it if isinstance(it, str) else " ".join(it) for it in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(download("tokenizer_config.json").read_text(encoding="utf-8"))["chat_template"])


def main(file: str) -> None:
    config = json.loads(download("config.json").read_text(encoding="utf-8"))
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, config)
    for name, values in tensors(config):
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quants.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
