"""Writes Q4_0 GGUF files with the shapes of well-known models and random weights, on which speed is the same."""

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

_BLOCK_WEIGHTS = 32
_BLOCK_BYTES = 18  # A float16 scale, then 32 nibbles that stand for -8 to 7.
_NIBBLE_RMS = math.sqrt(sum(value**2 for value in range(-8, 8)) / 16)


def write_model(path: Path, shape: Shape) -> None:
    """Holds one tensor in memory at a time, and leaves no file at `path` if it is interrupted."""
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    _add_settings(writer, shape)
    tensors = list(_tensor_shapes(shape))
    for name, extents in tensors:
        if len(extents) == 1:
            writer.add_tensor_info(name, extents, np.dtype(np.float32), 4 * extents[0])
        else:
            stored = (extents[0], extents[1] // _BLOCK_WEIGHTS * _BLOCK_BYTES)
            writer.add_tensor_info(name, stored, np.dtype(np.uint8), math.prod(stored), gguf.GGMLQuantizationType.Q4_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    random = np.random.default_rng(0)
    for _, extents in tensors:
        writer.write_tensor_data(np.ones(extents, np.float32) if len(extents) == 1 else _draw_blocks(random, *extents))
    writer.close()
    partial.replace(path)


def _add_settings(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_context_length(8192)
    writer.add_embedding_length(shape.hidden)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_block_count(shape.layers)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(shape.hidden // shape.heads)
    writer.add_rope_freq_base(500000.0)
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


def _draw_blocks(random: np.random.Generator, rows: int, columns: int) -> NDArray[np.uint8]:
    """Weights with variance 1 / columns, so that activations keep their size. Signed scales make the mean zero."""
    count = rows * columns // _BLOCK_WEIGHTS
    blocks = random.integers(0, 1 << 16, (count, _BLOCK_BYTES // 2), np.uint16)
    scale = np.float16(1 / (_NIBBLE_RMS * math.sqrt(columns))).view(np.uint16)
    blocks[:, 0] = blocks[:, 0] & 0x8000 | scale
    return blocks.view(np.uint8).reshape(rows, -1)
