"""ggml's flash attention, with the passes that pad the keys, classify the mask's blocks and merge partial results."""

import numpy as np
import pytest
from ggml_host import Host, alibi, block_size, constants, extents
from kernel_checks import assert_attention, causal_mask, ceil_div, normal, round_up, rounded

HEADS, KV_HEADS = 6, 2
MASK_FIELDS = ["ne31", "ne32", "ne33", "nb31", "nb32", "nb33"]


class Attention:
    """`features` has any of "mask", "sinks", "alibi" and "cap". The queries are in the slots of absent tensors."""

    def __init__(self, device, kind, key_width, value_width, queries, keys, features):
        self.host = host = Host(device)
        self.name = f"{kind}_dk{key_width}_dv{value_width}"
        self.q = host.random((1, HEADS, queries, key_width))
        self.k = host.random((1, KV_HEADS, keys, key_width), kind, seed=1)
        self.v = host.random((1, KV_HEADS, keys, value_width), kind, seed=2)
        self.y = host.output((1, queries, HEADS, value_width))
        self.mask = host.tensor(self.sliding_mask(queries, keys), "f16") if "mask" in features else None
        self.sinks = host.tensor(normal(HEADS) + 3) if "sinks" in features else None
        self.inputs = [self.q, self.k, self.v, self.mask or self.q, self.sinks or self.q]
        self.flags = {index: name in features for index, name in enumerate(["mask", "sinks", "alibi", "cap"])}
        self.scale, self.cap = key_width**-0.5, 2.0 if "cap" in features else 0.0
        self.strides = {20: key_width // block_size(kind)[0], 21: value_width // block_size(kind)[0]}
        self.fields, self.slopes = alibi(HEADS, 8 if "alibi" in features else 0)
        self.fields |= dict.fromkeys(MASK_FIELDS, 0) | extents(self.y, self.q, self.k, self.v, self.mask)
        self.fields |= {"ne_12_2": KV_HEADS, "ne_12_3": 1, "ns10": self.strides[20], "ns20": self.strides[21]}
        self.fields |= {"scale": self.scale / (self.cap or 1), "logit_softcap": self.cap, "n_kv_max_padded": 0}

    @staticmethod
    def sliding_mask(queries, keys):
        """Has blocks that are hidden, blocks of zeros and mixed ones, which the kernels treat differently."""
        mask = normal(queries, keys) + causal_mask(queries, keys)
        mask[:, :64], mask[:, 64:128] = -np.inf, 0
        return mask

    def pad(self, chunk):
        """Copies the last chunk of keys, values and mask to scratch memory if it is short."""
        size = chunk * (KV_HEADS * (self.k.nb[1] + self.v.nb[1]) + 2 * self.q.ne[1])
        scratch = self.host.output((size // 2,), "f16")
        self.flags[4] = bool(self.k.ne[1] % chunk)
        if self.flags[4]:
            settings = constants("FLASH_ATTN_EXT_PAD", {0: self.flags[0], 25: chunk})
            kernel = self.host.kernel("fa_aux", "flash_attn_ext_pad", settings)
            kernel(self.fields, [*self.inputs[1:4], scratch], (chunk, KV_HEADS), 32)
        return scratch

    def check(self, kv_type):
        """The kernels round the queries to halves, and the keys and values to `kv_type`."""
        q, k, v = rounded(self.q.values, np.float16), rounded(self.k.values, kv_type), rounded(self.v.values, kv_type)
        bias = self.slopes * self.mask.values if self.mask else 0.0
        sinks = self.sinks.values[:, None, None] if self.sinks else -np.inf
        assert_attention(self.y.read().swapaxes(1, 2), q, k, v, scale=self.scale, bias=bias, sinks=sinks, cap=self.cap)


@pytest.mark.parametrize(
    ("kind", "key_width", "value_width", "variant", "queries", "keys", "features"),
    [
        ("f16", 64, 64, "", 1, 77, ""),
        ("f16", 128, 128, "", 2, 2100, "mask sinks"),
        ("f16", 64, 64, "_q2_ne4", 3, 160, "mask alibi cap"),
        ("f32", 96, 64, "", 2, 150, "mask"),
        ("q8_0", 64, 64, "", 2, 150, "mask"),
        ("q4_0", 128, 128, "", 1, 150, "sinks"),
    ],
)
def test_few_queries(device, kind, key_width, value_width, variant, queries, keys, features):
    case = Attention(device, kind, key_width, value_width, queries, keys, features)
    tile, splits, simd_groups = 2 if variant else 1, 32, 2 if keys > 2048 else 1
    padded = case.pad(32)
    rows = queries * HEADS
    partial = case.host.output((rows * splits * (value_width + 2),))
    settings = case.flags | case.strides | {5: False, 6: False, 22: simd_groups, 23: splits}
    name = f"flash_attn_ext_vec_{case.name}{variant}"
    kernel = case.host.kernel(f"fa_vec_{kind}", name, constants("FLASH_ATTN_EXT_VEC", settings))
    shared = 2 * tile * simd_groups * (round_up(key_width, 128) + 128 + 2 * round_up(value_width, 128))
    groups = (ceil_div(queries, tile), HEADS, splits)
    kernel(case.fields, [*case.inputs, padded, partial, case.q], groups, (32, simd_groups), shared)
    settings = constants("FLASH_ATTN_EXT_VEC_REDUCE", [value_width, splits])
    merge = case.host.kernel("fa_aux", "flash_attn_ext_vec_reduce", settings)
    merge({"nrows": rows}, [partial, case.y], rows, 32 * splits)
    case.check(np.float32 if kind == "f32" else np.float16)


@pytest.mark.parametrize(
    ("kind", "key_width", "value_width", "queries", "keys", "features"),
    [
        ("f16", 64, 64, 21, 150, "mask"),
        ("f16", 40, 40, 11, 77, "sinks"),
        ("f16", 128, 128, 24, 192, "mask sinks alibi cap"),
        ("f32", 64, 64, 21, 128, ""),
        ("q8_0", 64, 64, 21, 150, "mask"),
    ],
)
def test_many_queries(device, kind, key_width, value_width, queries, keys, features):
    case = Attention(device, kind, key_width, value_width, queries, keys, features)
    padded, tiles = case.pad(64), (ceil_div(keys, 64), ceil_div(queries, 8))
    classes = case.host.output(tiles, "i32")
    if case.mask:
        classify = case.host.kernel("fa_aux", "flash_attn_ext_blk", constants("FLASH_ATTN_EXT_BLK", {24: 8, 25: 64}))
        classify(case.fields, [case.mask, classes], tiles, 32)
    settings = case.flags | case.strides | {10: bool(case.mask and queries % 8), 22: 4}
    kernel = case.host.kernel(f"fa_{kind}", f"flash_attn_ext_{case.name}", constants("FLASH_ATTN_EXT", settings))
    shared = 16 * (key_width + 2 * round_up(value_width, 64) + 256) + 4096 * kind.startswith("q")
    kernel(case.fields, [*case.inputs, padded, classes, case.y], (tiles[1], HEADS), (32, 4), shared)
    case.check(np.float32 if kind == "f32" else np.float16)
