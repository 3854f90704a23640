"""A tiny random Llama, Mistral or Qwen, written with the `gguf` and `safetensors` packages.

The tests keep to one shape where they can, since each new one may compile kernels.
"""

import json

import gguf
import ml_dtypes
import numpy as np
from reference_llama import reference_logits
from safetensors.numpy import save_file

import anymetal as am

VOCABULARY = 301  # Odd, so that the output matrix ends in a partial tile.
IDS = np.random.default_rng(1).integers(0, VOCABULARY, 21).tolist()
EXACT = 1e-4  # The relative error allowed where nothing is rounded below float32.
ROUNDED = 5e-2  # And where activations are rounded to 8 bits.

CONFIG = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,  # Not hidden_size / heads, so that the two cannot be confused.
    "max_position_embeddings": 1024,
    "rms_norm_eps": 1e-2,  # Large enough to matter.
    "rope_theta": 5000.0,
    "tie_word_embeddings": False,
}

FLOAT_TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}

GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "self_attn.q_norm": "attn_q_norm",
    "self_attn.k_norm": "attn_k_norm",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def ggml_type(weight_format):
    return gguf.GGMLQuantizationType[weight_format.upper()]


def encode(matrix, weight_format):
    """The gguf package reads Q4_K, Q5_K and Q6_K, but does not write them."""
    if weight_format.endswith("_k"):
        return am.encode_weights(matrix, weight_format).reshape(len(matrix), -1)
    return gguf.quantize(matrix, ggml_type(weight_format))


def round_trip(matrix, weight_format):
    return gguf.dequantize(encode(matrix, weight_format), ggml_type(weight_format))


def format_of(name, value, formats):
    """`formats` is one format for all matrices, or a dict from parts of names to formats. The rest are f32."""
    if isinstance(formats, str):
        return formats if value.ndim == 2 else "f32"
    return next((weight_format for part, weight_format in formats.items() if part in name), "f32")


class TinyLlama:
    def __init__(self, family="llama", **settings):
        self.config = CONFIG | {"model_type": family, "architectures": [f"{family.title()}ForCausalLM"]} | settings
        self.architecture = "llama" if family == "mistral" else family
        random = np.random.default_rng(0)
        self.weights = {}
        for name, shape in self._shapes():
            drawn = random.normal(0, shape[1] ** -0.5, shape) if len(shape) == 2 else random.uniform(0.5, 1.5, shape)
            self.weights[f"{name}.weight"] = drawn.astype(np.float32)
            if family == "qwen2" and name.endswith(("q_proj", "k_proj", "v_proj")):
                self.weights[f"{name}.bias"] = random.normal(0, 0.5, shape[0]).astype(np.float32)

    def _shapes(self):
        config = self.config
        hidden, feed_forward = config["hidden_size"], config["intermediate_size"]
        queries, keys = (config[heads] * config["head_dim"] for heads in ("num_attention_heads", "num_key_value_heads"))
        parts = {
            "input_layernorm": (hidden,),
            "self_attn.q_proj": (queries, hidden),
            "self_attn.k_proj": (keys, hidden),
            "self_attn.v_proj": (keys, hidden),
            "self_attn.o_proj": (hidden, queries),
            "post_attention_layernorm": (hidden,),
            "mlp.gate_proj": (feed_forward, hidden),
            "mlp.up_proj": (feed_forward, hidden),
            "mlp.down_proj": (hidden, feed_forward),
        }
        if config["model_type"] == "qwen3":
            parts |= dict.fromkeys(["self_attn.q_norm", "self_attn.k_norm"], (config["head_dim"],))
        yield "model.embed_tokens", (config["vocab_size"], hidden)
        for layer in range(config["num_hidden_layers"]):
            yield from ((f"model.layers.{layer}.{part}", shape) for part, shape in parts.items())
        yield "model.norm", (hidden,)
        if not config["tie_word_embeddings"]:
            yield "lm_head", (config["vocab_size"], hidden)

    def logits(self, ids, formats="f32"):
        """The reference's, on the weights as `formats` stores them."""
        stored = {name: round_trip(value, format_of(name, value, formats)) for name, value in self.weights.items()}
        return reference_logits(self.config, stored, ids)

    def write_folder(self, folder, weight_format="f32", *, shards=1, settings=None):
        """`settings` change config.json only."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config | (settings or {})))
        tensors = {
            name: value.astype(FLOAT_TYPES[weight_format]) if value.ndim == 2 else value
            for name, value in self.weights.items()
        }
        if shards == 1:
            save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
            return folder
        weight_map = {name: f"model-{index % shards + 1}.safetensors" for index, name in enumerate(tensors)}
        for shard in set(weight_map.values()):
            save_file({name: tensors[name] for name in tensors if weight_map[name] == shard}, folder / shard)
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
        return folder

    def write_gguf(self, folder, formats="f32", *, settings=None, architecture=None, alignment=None, part_tensors=0):
        """`settings` are added to the file's, or replace them. With `part_tensors`, this is the first part."""
        folder.mkdir(parents=True, exist_ok=True)
        writer = gguf.GGUFWriter(
            folder / "model.gguf", architecture or self.architecture, split_max_tensors=part_tensors
        )
        if alignment:
            writer.add_custom_alignment(alignment)
        for key, value in (self._gguf_settings() | (settings or {})).items():
            writer.add_key_value(
                key.replace("llama.", f"{self.architecture}."), value, gguf.GGUFValueType.get_type(value)
            )
        for name, value in self.weights.items():
            weight_format = format_of(name, value, formats)
            if self.architecture == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
                # GGUF puts the two rows of a rotated pair side by side.
                halves = value.reshape(-1, 2, self.config["head_dim"] // 2, value.shape[1])
                value = halves.swapaxes(1, 2).reshape(value.shape)
            for ours, theirs in GGUF_NAMES.items():
                name = name.replace(ours, theirs)
            writer.add_tensor(name, encode(value, weight_format), raw_dtype=ggml_type(weight_format))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return min(folder.glob("model-*.gguf")) if part_tensors else folder / "model.gguf"

    def _gguf_settings(self):
        config = self.config
        return {
            "llama.context_length": config["max_position_embeddings"],
            "llama.embedding_length": config["hidden_size"],
            "llama.feed_forward_length": config["intermediate_size"],
            "llama.block_count": config["num_hidden_layers"],
            "llama.attention.head_count": config["num_attention_heads"],
            "llama.attention.head_count_kv": config["num_key_value_heads"],
            "llama.attention.key_length": config["head_dim"],
            "llama.attention.value_length": config["head_dim"],
            "llama.attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
            "llama.rope.dimension_count": config["head_dim"],
            "llama.rope.freq_base": config["rope_theta"],
            "tokenizer.ggml.tokens": ["a", "bc", ""],
            "tokenizer.ggml.scores": [0.0, -1.0, -2.0],
        }
