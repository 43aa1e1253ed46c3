#!/usr/bin/env python3
"""Write two tiny random-weight models: a BERT for llama.cpp, and a Whisper for whisper.cpp.

    tiny_encoders.py WORDPIECE_TOKENIZER.json OUT

OUT/bert.gguf embeds and reranks. OUT/whisper.bin hears a few random words in any sound.
Needs the gguf and numpy packages.
"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]

DIM, HEADS = 64, 2
rng = np.random.default_rng(0)


def noise(*shape: int) -> Tensor:
    return rng.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)


def with_biases(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    tensors = {f"{name}.weight": data for name, data in weights.items()}
    return tensors | {f"{name}.bias": np.zeros(len(data), np.float32) for name, data in weights.items()}


def respell(token: str) -> str:
    """llama.cpp marks the pieces that begin a word, where WordPiece marks the others."""
    mark = "\u2581"
    token = token.replace(mark, "[MARK]")  # or two tokens might become one
    return token[2:] if token.startswith("##") else mark + token


def write_bert(path: Path, tokenizer: Path) -> None:
    context = 512
    ids: dict[str, int] = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    tokens = sorted(ids, key=lambda token: ids[token])
    specials = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}
    w = gguf.GGUFWriter(path, "bert")
    w.add_context_length(context)
    w.add_embedding_length(DIM)
    w.add_feed_forward_length(DIM)
    w.add_block_count(1)
    w.add_head_count(HEADS)
    w.add_layer_norm_eps(1e-5)
    w.add_causal_attention(False)
    w.add_tokenizer_model("bert")
    w.add_token_list([t if t in specials else respell(t) for t in tokens])
    w.add_token_types([gguf.TokenType.CONTROL if t in specials else gguf.TokenType.NORMAL for t in tokens])
    w.add_token_type_count(2)
    w.add_pad_token_id(ids["[PAD]"])
    w.add_unk_token_id(ids["[UNK]"])
    w.add_bos_token_id(ids["[CLS]"])
    w.add_sep_token_id(ids["[SEP]"])
    w.add_mask_token_id(ids["[MASK]"])

    ones = np.ones(DIM, np.float32)
    block = {name: noise(DIM, DIM) for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_up", "ffn_down")}
    block |= {"attn_output_norm": ones, "layer_output_norm": ones}
    tensors = with_biases({f"blk.0.{name}": data for name, data in block.items()})
    tensors |= with_biases({"token_embd_norm": ones, "cls": noise(DIM, DIM), "cls.output": noise(1, DIM)})
    for name, rows in {"token_embd": len(tokens), "token_types": 2, "position_embd": context}.items():
        tensors[f"{name}.weight"] = noise(rows, DIM)
    for name, data in tensors.items():
        w.add_tensor(name, data)
    w.write_header_to_file()
    w.write_kv_data_to_file()
    w.write_tensors_to_file()
    w.close()


def whisper_block(prefix: str, attentions: list[str]) -> dict[str, Tensor]:
    """The weights are small, so that a block adds little to its input."""
    ones = np.ones(DIM, np.float32)
    weights = {"mlp_ln": ones, "mlp.0": noise(4 * DIM, DIM), "mlp.2": noise(DIM, 4 * DIM) / 100}
    for name in attentions:
        weights |= {f"{name}.{part}": noise(DIM, DIM) / 10 for part in ("query", "key", "value", "out")}
        weights[f"{name}_ln"] = ones
    return {f"{prefix}.{name}": data for name, data in with_biases(weights).items() if not name.endswith("key.bias")}


def write_whisper(path: Path) -> None:
    # whisper.cpp knows the special tokens by the size of the vocabulary. This is that of the English models.
    vocabulary, end_of_text = 51864, 50256
    audio_context, text_context, mels, bins, words = 1500, 448, 80, 201, 8

    # The output head is the embedding, so each position says the token whose embedding it is given.
    embedding = noise(vocabulary, DIM) * 4
    script = [*rng.integers(1, end_of_text, words), *[end_of_text] * (text_context - words)]
    ones = np.ones(DIM, np.float32)
    tensors = {
        "encoder.positional_embedding": noise(audio_context, DIM),
        "encoder.conv1.weight": noise(DIM, mels, 3) / 10,
        "encoder.conv2.weight": noise(DIM, DIM, 3) / 10,
        "encoder.conv1.bias": np.zeros((DIM, 1), np.float32),
        "encoder.conv2.bias": np.zeros((DIM, 1), np.float32),
        "decoder.positional_embedding": 10 * embedding[script],
        "decoder.token_embedding.weight": embedding,
    }
    tensors |= with_biases({"encoder.ln_post": ones, "decoder.ln": ones})
    tensors |= whisper_block("encoder.blocks.0", ["attn"]) | whisper_block("decoder.blocks.0", ["attn", "cross_attn"])

    with path.open("wb") as f:
        f.write(b"lmgg")
        f.write(struct.pack("<11i", vocabulary, audio_context, DIM, HEADS, 1, text_context, DIM, HEADS, 1, mels, 1))
        f.write(struct.pack("<2i", mels, bins) + np.abs(noise(mels, bins)).tobytes())
        f.write(struct.pack("<i", end_of_text))
        for token in [b" ", *(b" w%d" % i for i in range(1, end_of_text))]:
            f.write(struct.pack("<i", len(token)) + token)
        for name, data in tensors.items():
            half = data.ndim > 1 and name.endswith(".weight")
            f.write(struct.pack(f"<{3 + data.ndim}i", data.ndim, len(name), half, *reversed(data.shape)))
            f.write(name.encode() + data.astype("<f2" if half else "<f4").tobytes())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    out = Path(sys.argv[2])
    out.mkdir(parents=True, exist_ok=True)
    write_bert(out / "bert.gguf", Path(sys.argv[1]))
    write_whisper(out / "whisper.bin")
