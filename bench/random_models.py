"""Writes quantised GGUF files with the shapes of well-known models and random weights, on which speed is the same."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Shape:
    hidden: int
    feed_forward: int
    layers: int
    heads: int
    kv_heads: int
    vocabulary: int
    tied: bool


SHAPES = {
    "135M": Shape(hidden=576, feed_forward=1536, layers=30, heads=9, kv_heads=3, vocabulary=49152, tied=True),
    "1B": Shape(hidden=2048, feed_forward=8192, layers=16, heads=32, kv_heads=8, vocabulary=128256, tied=True),
    "8B": Shape(hidden=4096, feed_forward=14336, layers=32, heads=32, kv_heads=8, vocabulary=128256, tied=False),
}

MIXES = {"Q4_0": gguf.LlamaFileType.MOSTLY_Q4_0, "Q4_K_M": gguf.LlamaFileType.MOSTLY_Q4_K_M}

_Type = gguf.GGMLQuantizationType


def write_model(path: Path, shape: Shape, mix: str = "Q4_0") -> None:
    """Holds one tensor in memory at a time, and leaves no file at `path` if it is interrupted."""
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_file_type(MIXES[mix])
    add_settings(writer, shape)
    tensors = list(_tensor_shapes(shape))
    for name, extents in tensors:
        if len(extents) == 1:
            writer.add_tensor_info(name, extents, np.dtype(np.float32), 4 * extents[0])
        else:
            kind = _type_of(name, shape, mix)
            stored = gguf.quant_shape_to_byte_shape(extents, kind)
            writer.add_tensor_info(name, stored, np.dtype(np.uint8), math.prod(stored), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    random = np.random.default_rng(0)
    for name, extents in tensors:
        if len(extents) == 1:
            writer.write_tensor_data(np.ones(extents, np.float32))
        else:
            writer.write_tensor_data(_draw_blocks(random, _type_of(name, shape, mix), *extents))
    writer.close()
    partial.replace(path)


def add_settings(writer: gguf.GGUFWriter, shape: Shape, rope_base: float = 500000.0) -> None:
    writer.add_context_length(8192)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(shape.hidden // shape.heads)
    writer.add_rope_freq_base(rope_base)
    writer.add_vocab_size(shape.vocabulary)
    writer.add_tokenizer_model("none")


def _tensor_shapes(shape: Shape) -> Iterator[tuple[str, tuple[int, ...]]]:
    hidden, kv_width = shape.hidden, shape.hidden // shape.heads * shape.kv_heads
    yield "token_embd.weight", (shape.vocabulary, hidden)
    for layer in range(shape.layers):
        yield f"blk.{layer}.attn_norm.weight", (hidden,)
        yield f"blk.{layer}.attn_q.weight", (hidden, hidden)
        yield f"blk.{layer}.attn_k.weight", (kv_width, hidden)
        yield f"blk.{layer}.attn_v.weight", (kv_width, hidden)
        yield f"blk.{layer}.attn_output.weight", (hidden, hidden)
        yield f"blk.{layer}.ffn_norm.weight", (hidden,)
        yield f"blk.{layer}.ffn_gate.weight", (shape.feed_forward, hidden)
        yield f"blk.{layer}.ffn_up.weight", (shape.feed_forward, hidden)
        yield f"blk.{layer}.ffn_down.weight", (hidden, shape.feed_forward)
    yield "output_norm.weight", (hidden,)
    if not shape.tied:
        yield "output.weight", (shape.vocabulary, hidden)


def _type_of(name: str, shape: Shape, mix: str) -> gguf.GGMLQuantizationType:
    """In Q4_K_M, llama.cpp gives more bits to the output matrix, and to two matrices in half of the layers."""
    if mix == "Q4_0":
        return _Type.Q4_0
    if name.endswith(("attn_v.weight", "ffn_down.weight")):
        layer, eighth = int(name.split(".")[1]), shape.layers // 8
        is_fine = layer < eighth or layer >= 7 * shape.layers // 8 or (layer - eighth) % 3 == 2
    else:
        is_fine = name == ("token_embd.weight" if shape.tied else "output.weight")
    return _Type.Q6_K if is_fine else _Type.Q4_K


def _draw_blocks(
    random: np.random.Generator, kind: gguf.GGMLQuantizationType, rows: int, columns: int
) -> NDArray[np.uint8]:
    """Weights with a variance near 1 / columns, so that activations keep their size. Signed scales centre them."""
    # Where a block has its float16 scales, and the root mean square of random weights if those are 1.
    scales, size = {
        _Type.Q4_0: (slice(0, 1), 4.6),
        _Type.Q4_K: (slice(0, 2), 300),
        _Type.Q6_K: (slice(104, 105), 1370),
    }[kind]
    block_weights, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 1 << 16, (rows * columns // block_weights, block_bytes // 2), np.uint16)
    blocks[:, scales] = blocks[:, scales] & 0x8000 | np.float16(1 / (size * math.sqrt(columns))).view(np.uint16)
    return blocks.view(np.uint8).reshape(rows, -1)
