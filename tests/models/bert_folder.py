"""A tiny text encoder with random weights, laid out as transformers saves one."""

import json

import numpy as np
from safetensors.numpy import save_file

SIZES = {
    **{"model_type": "bert", "type_vocab_size": 2, "max_position_embeddings": 40},
    **{"hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 1},
    "num_attention_heads": 2,
}


def write(folder, words):
    random, vocabulary = np.random.default_rng(0), ["[UNK]", *words]
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(SIZES | {"vocab_size": len(vocabulary)}))
    model = {"type": "WordPiece", "vocab": {word: at for at, word in enumerate(vocabulary)}}
    model |= {"unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    tokenizer = dict.fromkeys(("normalizer", "post_processor", "decoder"))
    tokenizer |= {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}}
    tokenizer["model"] = model | {"max_input_chars_per_word": 100}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))

    tables = {"word": len(vocabulary), "position": 40, "token_type": 2}
    tensors = {
        f"embeddings.{k}_embeddings.weight": random.normal(size=(n, 32)) for k, n in tables.items()
    }
    dense = {f"attention.self.{name}": (32, 32) for name in ("query", "key", "value")}
    dense |= {"attention.output.dense": (32, 32), "intermediate.dense": (16, 32)}
    for name, shape in (dense | {"output.dense": (32, 16)}).items():
        tensors[f"encoder.layer.0.{name}.weight"] = random.normal(0, 0.05, shape)
        tensors[f"encoder.layer.0.{name}.bias"] = np.zeros(shape[0])
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        tensors |= {f"{name}.LayerNorm.weight": np.ones(32), f"{name}.LayerNorm.bias": np.zeros(32)}
    save_file({name: np.float32(x) for name, x in tensors.items()}, folder / "model.safetensors")
    return folder
