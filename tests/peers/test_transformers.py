"""Each family against Hugging Face transformers in float32.

The published model comes from the hub, or from the folder that ANYMETAL_TEST_MODEL names. The tests on random weights
(`-k random`) need no network.
"""

import os
from dataclasses import dataclass

import gguf
import numpy as np
import pytest
import torch
import transformers

import anymetal as am

PUBLISHED = os.environ.get("ANYMETAL_TEST_MODEL") or "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 32
CHAT = [
    {"role": "user", "content": "What is 1234 + 56?!\tAnswer in 漢字 🙂"},
    {"role": "assistant", "content": "一千二百九十."},
    {"role": "user", "content": "Thanks. Now explain in detail why the sky is blue."},
]
SMOLLM2_SHAPE = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
}
SMALL_SHAPE = SMOLLM2_SHAPE | {"num_hidden_layers": 2, "vocab_size": 1000, "tie_word_embeddings": False}
FAMILIES = {
    "llama 2": ("llama", {"num_key_value_heads": 9}),
    "llama 3": ("llama", {"rope_theta": 500000.0}),
    "mistral": ("mistral", {"sliding_window": None}),
    "mistral inside its window": ("mistral", {"sliding_window": 80, "head_dim": 32}),
    "qwen2": ("qwen2", {"rope_theta": 1e6, "tie_word_embeddings": True}),
    "qwen3": ("qwen3", {"head_dim": 128}),
}
ROPE_SCALINGS = {
    "yarn": {"factor": 4.0, "original_max_position_embeddings": 512},
    "linear": {"factor": 4.0},
    "llama3": {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64},
}


@dataclass
class Expected:
    location: object
    prompt: list[int]
    continuation: list[int]
    logits: np.ndarray  # For the prompt and the continuation.


@torch.no_grad()
def run_transformers(location, prompt):
    model = transformers.AutoModelForCausalLM.from_pretrained(location, dtype=torch.float32).eval()
    # In place of the model's own, so that no penalty alters the tokens and no end token stops them.
    model.generation_config = transformers.GenerationConfig(do_sample=False, max_new_tokens=NEW_TOKENS)
    ids = torch.tensor([prompt])
    ids = model.generate(ids, attention_mask=torch.ones_like(ids))
    return Expected(location, prompt, ids[0, len(prompt) :].tolist(), model(ids).logits[0].numpy())


def run_random_model(folder, family="llama", **settings):
    torch.manual_seed(0)
    # With the default range of weights, attention is nearly uniform and hides a wrong rotation.
    config = transformers.AutoConfig.for_model(family, initializer_range=0.05, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Biases start as zeros, and norms as ones.
            parameter.data += 0.3 * torch.randn_like(parameter)
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="100MB")
    return run_transformers(folder, np.random.default_rng(0).integers(0, config.vocab_size, 48).tolist())


def assert_matches(expected, device):
    model = am.llm.load(expected.location, device=device)
    logits = model.logits(expected.prompt + expected.continuation)
    error = (np.abs(logits - expected.logits).max(-1) / np.abs(expected.logits).max(-1)).max()
    print(f"worst relative error of a row on {device.name}: {error:.2e}")
    assert error < 1e-3

    context = model.context(len(expected.prompt) + NEW_TOKENS)
    context.append(expected.prompt)
    assert [context.next() for _ in range(NEW_TOKENS)] == expected.continuation


@pytest.fixture(scope="module")
def their_tokenizer():
    return transformers.AutoTokenizer.from_pretrained(PUBLISHED)


@pytest.fixture(scope="module")
def published(their_tokenizer):
    prompt = their_tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=True)["input_ids"]
    return run_transformers(PUBLISHED, prompt)


@pytest.fixture(scope="module")
def random_weights(tmp_path_factory):
    return run_random_model(tmp_path_factory.mktemp("random"), **SMOLLM2_SHAPE)


@pytest.fixture(scope="module", params=ROPE_SCALINGS)
def random_scaled(request, tmp_path_factory):
    scaling = {"rope_type": request.param, **ROPE_SCALINGS[request.param]}
    return run_random_model(tmp_path_factory.mktemp("scaled"), **SMALL_SHAPE, rope_scaling=scaling)


def test_published_logits_and_greedy_tokens(published, device):
    assert_matches(published, device)


def test_published_chat(published, their_tokenizer, device):
    generation = am.llm.load(PUBLISHED, device=device).generate(CHAT, max_tokens=NEW_TOKENS)
    assert generation.prompt_tokens == published.prompt
    text = generation.text()
    assert generation.tokens == published.continuation[: len(generation.tokens)]
    assert text == their_tokenizer.decode(generation.tokens, skip_special_tokens=True)


def test_published_tokenizer_inside_a_gguf_file(their_tokenizer, tmp_path):
    their_tokenizer.save_pretrained(tmp_path)
    texts = their_tokenizer.convert_ids_to_tokens(list(range(len(their_tokenizer))))
    writer = gguf.GGUFWriter(tmp_path / "vocabulary.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(texts)
    writer.add_token_types([3 if token in their_tokenizer.added_tokens_decoder else 1 for token in range(len(texts))])
    gguf.SpecialVocab(tmp_path, load_merges=True).add_to_gguf(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()

    ours = am.llm.Tokenizer.load(tmp_path / "vocabulary.gguf")
    assert ours.encode_chat(CHAT) == their_tokenizer.apply_chat_template(CHAT, add_generation_prompt=True)["input_ids"]
    random, original = np.random.default_rng(0), am.llm.Tokenizer.load(PUBLISHED)
    for _ in range(500):
        text = "".join(random.choice([*" \t\n.!1漢🙂é", "the", "'s", "007", "<|im_end|>"], 12))
        assert ours.encode(text) == original.encode(text), text


def test_random_logits_and_greedy_tokens(random_weights, device):
    assert_matches(random_weights, device)


def test_random_with_rope_scaling(random_scaled, device):
    assert_matches(random_scaled, device)


@pytest.mark.parametrize("name", FAMILIES)
def test_random_family(name, tmp_path, device):
    family, settings = FAMILIES[name]
    assert_matches(run_random_model(tmp_path, family, **SMALL_SHAPE | settings), device)
