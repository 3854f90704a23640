"""Launches ggml's Metal kernels the way its host does.

Constants go by index, and only those that the host sets. Buffers go by index, as bytes. The argument struct has a C
compiler's layout, worked out here from ggml's header and not from AnyMetal's reflection, and garbage in its padding.
"""

import re
from functools import cache

import gguf
import numpy as np
from kernel_checks import FLOATS, Memory, normal, poison
from packages import ggml_options, ggml_sources

import anymetal as am

PLAIN = {**FLOATS, "i32": np.int32, "i64": np.int64}
C_TYPES = {"bool": "?", "float": "f4", "int16_t": "i2", "int32_t": "i4", "int64_t": "i8", "uint64_t": "u8"}

# The formats that `gguf` can only decode get random blocks. These are the offsets of their half-precision scales.
SCALE_OFFSETS = {"q2_K": [80, 82], "q3_K": [108], "q4_K": [0, 2], "q5_K": [0, 2], "q6_K": [208], "iq1_m": []}
SCALE_OFFSETS |= {f"iq{name}": [0] for name in ["1_s", "2_xxs", "2_xs", "2_s", "3_xxs", "3_s", "4_nl", "4_xs"]}


@cache
def header():
    return re.sub(r"//.*", "", (ggml_sources() / "ggml-metal" / "ggml-metal-impl.h").read_text())


def define(name):
    """A number that ggml's host shares with its kernels."""
    return int(re.search(rf"#define {name}\s+(\d+)", header())[1])


def constants(family, values):
    """Function constants by index, from a list or dict of them by their offset in a family."""
    offsets = values.items() if isinstance(values, dict) else enumerate(values)
    return {define(f"FC_{family}") + offset: value for offset, value in offsets}


def pack(struct, fields):
    body = re.search(rf"\{{([^{{}}]*)\}}\s*{struct};", header())[1]
    members = re.findall(r"(\w+)\s+(\w+)(?:\[(\d+)\])?;", body)
    layout = np.dtype([(name, C_TYPES[kind], (int(n),) if n else ()) for kind, name, n in members], align=True)
    record = poison((1,), layout)
    for _, name, count in members:
        record[name] = [*fields[name], *[0] * int(count)][: int(count)] if count else fields[name]
    return record.tobytes()


def block_format(kind):
    return gguf.GGMLQuantizationType[kind.upper()]


def block_size(kind):
    """The elements and bytes of one block."""
    return gguf.GGML_QUANT_SIZES[block_format(kind)]


def encode(values, kind):
    if kind in PLAIN:
        return values.astype(PLAIN[kind])
    return gguf.quantize(values.astype(np.float32), block_format(kind))


def random_blocks(kind, shape):
    elements, size = block_size(kind)
    rng = np.random.default_rng(shape)
    blocks = rng.integers(0, 256, (np.prod(shape) // elements, size), np.uint8)
    for offset in SCALE_OFFSETS[kind]:
        blocks[:, offset : offset + 2] = rng.uniform(2**-7, 2**-6, (len(blocks), 1)).astype(np.float16).view(np.uint8)
    if kind == "iq1_m":  # Its scale is scattered, with the sign and the top of the exponent in the last four bits.
        blocks[:, -1] = blocks[:, -1] & 0x0F | 0x20
    return blocks.reshape(*shape[:-1], -1)


class Tensor(Memory):
    """`ne` counts elements and `nb` strides in bytes, for four axes from the innermost. `values` is in float64."""

    def __init__(self, device, data, kind):
        super().__init__(device, data)
        elements, size = block_size(kind)
        self.data, self.kind = data, kind
        self.ne = [data.shape[-1] * data.itemsize // size * elements, *data.shape[-2::-1], 1, 1, 1][:4]
        self.nb = [size, *(size * int(np.prod(self.ne[:axis])) // elements for axis in (1, 2, 3))]

    @property
    def values(self):
        data = self.data if self.kind in PLAIN else gguf.dequantize(self.data, block_format(self.kind))
        return data.astype(np.float64)


def extents(dst=None, *sources):
    """The fields that describe tensors: `ne1` and `nb1` for an axis of the result, `ne01` and `nb01` for source 0."""
    fields = {}
    for prefix, tensor in [("", dst), *enumerate(sources)]:
        for axis in range(4 if tensor else 0):
            fields |= {f"ne{prefix}{axis}": tensor.ne[axis], f"nb{prefix}{axis}": tensor.nb[axis]}
    return fields


def alibi(heads, max_bias):
    """The fields for ALiBi, and each head's slope."""
    whole = 1 << heads.bit_length() - 1
    exponents = np.r_[np.arange(1, whole + 1), np.arange(heads - whole) + 0.5]
    fields = {"max_bias": max_bias, "n_head_log2": whole}
    fields |= {"m0": 2 ** (-max_bias / whole), "m1": 2 ** (-max_bias / whole / 2)}
    return fields, 2 ** (-max_bias / whole * exponents)[:, None, None]


@cache
def module(file):
    return am.Module(**ggml_options(f"{file}.metal"))


class Kernel:
    def __init__(self, pipeline):
        self.pipeline, self.max_threads = pipeline, pipeline.max_threads_per_group

    def threads_for(self, count, least=32):
        """The power of two that covers `count`, as far as the pipeline allows."""
        return min(max(least, 1 << (count - 1).bit_length()), 1 << self.max_threads.bit_length() - 1)

    def __call__(self, fields, tensors, groups, group_size, shared=None):
        arguments = {0: pack(self.pipeline.info.buffers[0].type.name, fields)}
        arguments |= {index: tensor.buffer for index, tensor in enumerate(tensors, 1)}
        memory = None if shared is None else {0: shared}
        self.pipeline(arguments, groups=groups, group_size=group_size, threadgroup_memory=memory)


class Host:
    def __init__(self, device):
        self.device = device

    def kernel(self, file, name, constants=None):
        return Kernel(self.device.library(module(file)).pipeline(f"kernel_{name}", constants=constants or {}))

    def tensor(self, values, kind="f32"):
        return Tensor(self.device, encode(np.asarray(values), kind), kind)

    def random(self, shape, kind="f32", seed=0):
        if kind in SCALE_OFFSETS:
            return Tensor(self.device, random_blocks(kind, shape), kind)
        return self.tensor(normal(*shape, seed=seed), kind)

    def output(self, shape, kind="f32"):
        if kind in PLAIN:
            return Tensor(self.device, poison(shape, PLAIN[kind]), kind)
        elements, size = block_size(kind)
        return Tensor(self.device, poison((*shape[:-1], shape[-1] // elements * size), np.uint8), kind)
