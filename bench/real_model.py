"""Writes SmolLM2-135M-Instruct as quantised GGUF, and the same dequantised weights as float32."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from random_models import SHAPES, add_settings

import anymetal as am

HUB_ID = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPE = SHAPES["135M"]
ROPE_BASE = 100000.0

_Type = gguf.GGMLQuantizationType
_Tensor = tuple[str, NDArray[Any], gguf.GGMLQuantizationType]


def write_quantised(path: Path) -> None:
    """Q4_0, with Q4_K and Q6_K by turns in the only matrices whose rows are whole blocks of those."""
    _write(path, _quantised_tensors())


def write_dequantised(path: Path, quantised: Path) -> None:
    tensors = gguf.GGUFReader(quantised).tensors
    _write(path, ((each.name, gguf.dequantize(each.data, each.tensor_type), _Type.F32) for each in tensors))


def write_tokens(path: Path, text: str) -> None:
    path.write_text(json.dumps(am.llm.load(HUB_ID, device="cpu").tokenizer.encode(text)))


def _quantised_tensors() -> Iterator[_Tensor]:
    import ml_dtypes  # noqa: F401 - It teaches NumPy the file's bfloat16.
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, SHAPE.layers)
    for original, stored in load_file(hf_hub_download(HUB_ID, "model.safetensors")).items():
        name, weights = str(names.get_name(original, [".weight"])), stored.astype(np.float32)
        if ".attn_q." in name or ".attn_k." in name:  # GGUF puts the two rows of a rotated pair side by side.
            halves = weights.reshape(-1, 2, SHAPE.hidden // SHAPE.heads // 2, SHAPE.hidden)
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            yield name, weights, _Type.F32
            continue
        kind = (_Type.Q4_K, _Type.Q6_K)[int(name.split(".")[1]) % 2] if ".ffn_down." in name else _Type.Q4_0
        yield name, am.encode_weights(weights, kind.name).reshape(len(weights), -1), kind


def _write(path: Path, tensors: Iterable[_Tensor]) -> None:
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    add_settings(writer, SHAPE, ROPE_BASE)
    for name, data, kind in tensors:
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(path)
