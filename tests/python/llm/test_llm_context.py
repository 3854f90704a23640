"""A context's state: chunks, replay, capacity, sampling and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference_llama import relative_error
from tiny_llama import EXACT, IDS, VOCABULARY, TinyLlama

import anymetal as am

TINY = TinyLlama()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return TINY.write_gguf(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def model(path, any_device):
    return am.llm.load(path, device=any_device)


def generate(context, prompt, count):
    context.append(prompt)
    return [context.next() for _ in range(count)]


def test_greedy_tokens_are_the_references(model):
    tokens = generate(model.context(), IDS, 24)
    assert tokens == TINY.logits(IDS + tokens[:-1])[len(IDS) - 1 :].argmax(-1).tolist()


@pytest.mark.parametrize("chunk", [1, 4, 7, 20, 21])
def test_prefill_in_chunks(model, chunk):
    expected = TINY.logits(IDS)
    context = model.context(prefill_chunk=chunk)
    assert relative_error(context.evaluate(IDS), expected) < EXACT
    assert relative_error(context.logits(), expected[-1]) < EXACT
    context.reset()
    context.append(IDS)
    assert relative_error(context.logits(), expected[-1]) < EXACT


def test_a_prompt_beyond_the_default_chunk_then_decode(model):
    ids = np.random.default_rng(2).integers(0, VOCABULARY, 530).tolist()
    context = model.context()
    ids += generate(context, ids, 3)
    assert relative_error(context.logits(), TINY.logits(ids)[-1]) < EXACT


@pytest.mark.parametrize("run_ahead", [False, True])
@pytest.mark.parametrize("temperature", [0, 1])
def test_any_order_of_calls_gives_the_logits_of_the_whole_sequence(model, temperature, run_ahead):
    random = np.random.default_rng(3)
    context = model.context(temperature=temperature, seed=0, run_ahead=run_ahead)
    for _ in range(12):
        context.reset()
        ids = IDS[: random.integers(1, 3)]
        context.append(ids)
        for call in random.choice(["append", "evaluate", "next", "logits"], 8):
            if call == "next":
                ids.append(context.next())
                assert temperature > 0 or ids[-1] == TINY.logits(ids[:-1])[-1].argmax()
            elif call == "logits":
                context.logits()
            else:
                added = random.integers(0, VOCABULARY, random.integers(0, 4))
                getattr(context, call)(added)
                ids += added.tolist()
        assert context.length == len(ids)
        assert relative_error(context.logits(), TINY.logits(ids)[-1]) < EXACT


@pytest.mark.parametrize("temperature", [0, 1])
def test_running_ahead_changes_no_token(model, temperature):
    def run(run_ahead):
        context = model.context(len(IDS) + 24, temperature=temperature, seed=5, run_ahead=run_ahead)
        tokens = generate(context, IDS, 9) + generate(context, [7], 14)
        context.reset()
        return tokens + generate(context, [3], 5)

    assert run(True) == run(False)


def test_sampled_tokens_follow_the_references_distribution(model):
    context = model.context(8, temperature=0.5, top_k=3, seed=0)
    logits = TINY.logits(IDS[:1])[0]
    likeliest = np.argsort(-logits)[:3]
    expected = np.exp(logits[likeliest] / 0.5)
    tokens = []
    for _ in range(300):
        context.reset()
        tokens += generate(context, IDS[:1], 1)
    assert set(tokens) == set(likeliest)
    np.testing.assert_allclose([tokens.count(token) / 300 for token in likeliest], expected / expected.sum(), atol=0.1)


@pytest.mark.parametrize("run_ahead", [False, True])
@pytest.mark.parametrize("temperature", [0, 1])
def test_a_token_is_one_submission(model, temperature, run_ahead):
    context = model.context(temperature=temperature, seed=0, run_ahead=run_ahead)
    generate(context, IDS, 3)
    before = model.device.counters()
    steps = 40  # The seed draws token 0 in these, which only a greedy step takes for a sign of NaN.
    for _ in range(steps):
        context.next()
    after = model.device.counters()
    for counter in ("compiles", "memory_cache_hits", "disk_cache_hits", "driver_allocations"):
        assert after[counter] == before[counter], counter
    assert after["active_bytes"] <= before["active_bytes"]
    assert after["submissions"] - before["submissions"] == steps


def test_the_arena_of_a_step_is_near_its_lower_bound(model):
    statistics = model.context().step_statistics
    assert statistics.lower_bound <= statistics.arena_bytes <= 1.05 * statistics.lower_bound
    assert statistics.arena_bytes < statistics.temporary_bytes / 2


def test_contexts_are_independent(model):
    prompts = [IDS[:5], IDS[5:]]
    alone = [generate(model.context(), prompt, 12) for prompt in prompts]
    contexts = [model.context(), model.context()]
    for context, prompt in zip(contexts, prompts, strict=True):
        context.append(prompt)
    interleaved = [[context.next() for context in contexts] for _ in range(12)]
    assert np.transpose(interleaved).tolist() == alone


def test_threads_share_a_model(model):
    def run(index):
        return generate(model.context(64, temperature=index % 2, seed=index), IDS[index:], 24)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(8))) == [run(index) for index in range(8)]


def test_threads_take_turns_on_one_context(model):
    expected = generate(model.context(), IDS, 33)
    context = model.context()
    context.append(IDS)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: context.next(), range(32))) == sorted(expected[:32])
    assert context.next() == expected[32]


def test_a_context_outlives_its_model_and_its_file(device, tmp_path):
    path = TINY.write_gguf(tmp_path)
    context = am.llm.load(path, device=device).context()
    path.write_bytes(b"")
    assert relative_error(context.evaluate(IDS), TINY.logits(IDS)) < EXACT


def test_a_seed_repeats_its_samples(model):
    def run(seed):
        return generate(model.context(temperature=1.0, top_k=50, top_p=0.9, seed=seed), IDS, 24)

    assert run(1) == run(1)
    assert run(1) != run(2)
    assert run(None) != run(None)


def test_a_refused_call_changes_nothing(model):
    context = model.context(8)
    with pytest.raises(am.ArgumentError, match="empty"):
        context.next()
    context.append(IDS[:6])
    with pytest.raises(am.ArgumentError, match="holds 6 of its 8 tokens, so it has no room for 3 more"):
        context.append(IDS[:3])
    for bad in (-1, VOCABULARY, 2**32):
        with pytest.raises(am.ArgumentError, match=f"index 1 is {bad},"):
            context.evaluate([5, bad])
    for not_ids in ("ab", b"ab", [1.0], [[1]], {1, 2}, 1):
        with pytest.raises(TypeError):
            context.append(not_ids)

    ids = [*IDS[:6], context.next(), context.next()]
    with pytest.raises(am.ArgumentError, match="no room for 1 more"):
        context.next()
    assert relative_error(context.logits(), TINY.logits(ids)[-1]) < EXACT


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": 0}, "from 1 to 1024"),
        ({"capacity": 1025}, "1025 tokens"),
        ({"cache_dtype": "bfloat16"}, "float16 or float32"),
        ({"prefill_chunk": 0}, "prefill_chunk is 0"),
        ({"temperature": -1}, "temperature is -1"),
    ],
)
def test_bad_options(path, options, message):
    with pytest.raises(am.ArgumentError, match=message):
        am.llm.load(path, device="cpu").context(**options)


def test_no_ids_give_no_rows(model):
    logits = model.logits([])
    assert (logits.shape, logits.dtype) == ((0, VOCABULARY), np.float32)


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("tensor", ["model.layers.0.mlp.up_proj.weight", "lm_head.weight"])
def test_nan_in_a_weight_is_an_error(any_device, tmp_path, tensor, temperature):
    tiny = TinyLlama()
    tiny.weights[tensor][17, 3] = np.nan
    model = am.llm.load(tiny.write_gguf(tmp_path), device=any_device)
    with pytest.raises(am.Error, match="nan"):
        generate(model.context(temperature=temperature), IDS, 1)
    with pytest.raises(am.Error, match="nan"):
        model.logits(IDS)


@pytest.mark.parametrize("layer_format", ["f32", "q8_0", "q4_0"])
@pytest.mark.parametrize("poisoned", [[300], [1, 300, 2]], ids=["decode", "prefill"])
@pytest.mark.parametrize("options", [{"run_ahead": False}, {"run_ahead": True, "temperature": 1, "seed": 0}], ids=str)
def test_nan_that_arises_late_is_an_error(any_device, tmp_path, layer_format, poisoned, options):
    tiny = TinyLlama()
    tiny.weights["model.embed_tokens.weight"][300, 5] = np.nan
    path = tiny.write_gguf(tmp_path, {"proj": layer_format, "lm_head": layer_format})
    context = am.llm.load(path, device=any_device).context(**options)
    generate(context, [1, 2, 3], 2)
    with pytest.raises(am.Error, match="nan"):
        generate(context, poisoned, 1)
    assert context.length == 5 + len(poisoned)
    context.reset()
    assert len(generate(context, [1, 2, 3], 4)) == 4
