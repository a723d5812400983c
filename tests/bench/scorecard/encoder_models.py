"""Writes an embedding model and a reranker, both BERTs, as F16 GGUFs. Usage: encoder_models.py FOLDER"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

# By name, since only the benchmark's own environment has them.
gguf, hub, safetensors = map(import_module, ("gguf", "huggingface_hub", "safetensors.numpy"))

MODELS = {
    "minilm.gguf": "sentence-transformers/all-MiniLM-L6-v2",
    "reranker.gguf": "cross-encoder/ms-marco-MiniLM-L6-v2",
}
RANKING_HEAD = {"pooler.dense": "cls", "classifier": "cls.output"}


def add_vocabulary(writer: Any, model: str) -> None:  # noqa: ANN401
    words = Path(hub.hf_hub_download(model, "vocab.txt")).read_text(encoding="utf-8").rstrip("\n").split("\n")
    is_marker = [len(it) > 2 and it[0] == "[" and it[-1] == "]" for it in words]
    # WordPiece marks the rest of a word, and llama.cpp its start.
    spelt = [
        it if marker else it[2:] if it.startswith("##") else "\u2581" + it for it, marker in zip(words, is_marker, strict=True)
    ]
    writer.add_tokenizer_model("bert")
    writer.add_token_list(spelt)
    writer.add_token_types([gguf.TokenType.CONTROL if it else gguf.TokenType.NORMAL for it in is_marker])
    writer.add_token_type_count(2)
    writer.add_bos_token_id(words.index("[CLS]"))
    writer.add_eos_token_id(words.index("[SEP]"))
    writer.add_sep_token_id(words.index("[SEP]"))
    writer.add_unk_token_id(words.index("[UNK]"))
    writer.add_pad_token_id(words.index("[PAD]"))


def convert(model: str, file: Path) -> None:
    config = json.loads(Path(hub.hf_hub_download(model, "config.json")).read_text(encoding="utf-8"))
    stored = safetensors.load_file(hub.hf_hub_download(model, "model.safetensors"))
    reranks = "classifier.weight" in stored
    writer = gguf.GGUFWriter(file, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.RANK if reranks else gguf.PoolingType.MEAN)
    add_vocabulary(writer, model)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, values in sorted(stored.items()):
        layer, part = name.removeprefix("bert.").rsplit(".", 1)
        if part == "position_ids" or (layer in RANKING_HEAD and not reranks):
            continue
        is_large = values.ndim == 2 and ("encoder" in layer or "word" in layer)
        writer.add_tensor(f"{RANKING_HEAD.get(layer) or names.get_name(layer)}.{part}", values.astype("f2" if is_large else "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    for file_name, source in MODELS.items():
        convert(source, Path(sys.argv[1]) / file_name)
