"""Random programs give the same bits compiled and eager. ANYMETAL_TEST_SEEDS=200 tries more of them."""

import os
import random

import numpy as np
import pytest

import anymetal as am

SIDE = 6
SEEDS = range(int(os.environ.get("ANYMETAL_TEST_SEEDS", "10")))
MIX = """
kernel void mix(const device float* x, device float* y, uint i [[thread_position_in_grid]]) {
  y[i] = y[i] + x[35 - i];
}
"""
VIEWS = [
    *[lambda x: x] * 8,
    lambda x: x.T,
    lambda x: x[::-1],
    lambda x: am.broadcast_to(x[2], x.shape),
    lambda x: x.reshape(3, 2, SIDE).transpose(1, 0, 2).reshape(x.shape),
]
PARTS = [np.s_[1:], np.s_[:-1], np.s_[:, ::2], np.s_[:, 1::2]]


def random_program(seed, state, mix):
    """Values feed each other through views, and arguments, temporaries and state are all written in place."""

    def program(*values):
        rng = random.Random(seed)
        values = [*values, state]

        def pick():
            return values[-1] if rng.random() < 0.5 else rng.choice(values)

        def view():
            return rng.choice(VIEWS)(pick())

        def write_part():
            first = rng.choice([0, 2])
            pick()[PARTS[first + rng.randrange(2)]] = view()[PARTS[first + rng.randrange(2)]]

        def call_kernel():
            source, target = view().copy(), pick()
            mix(source, target, threads=SIDE * SIDE)

        def store_at_target():
            am.add(view(), view(), out=rng.choice(VIEWS[:-2])(pick()))

        steps = [
            *[lambda: view() + view(), lambda: view() * view(), lambda: pick() * rng.uniform(-1, 1)] * 2,
            lambda: am.tanh(view()),
            lambda: am.where(pick() > 0, pick(), 0.5),
            lambda: (pick().astype("float16") * 0.3).astype("float32"),
            lambda: pick() + am.tanh(pick().max(axis=-1, keepdims=True)),
            lambda: am.softmax(pick()) @ pick(),
            lambda: am.concatenate([view()[3:], view()[:3]]),
            lambda: state.device.zeros(state.shape),
            *[write_part, call_kernel, store_at_target],
        ]
        for _ in range(rng.randint(6, 14)):
            if (value := rng.choice(steps)()) is not None:
                values.append(value)
        return [values[-1], *(view() for _ in range(rng.randrange(3)))]

    return program


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_equals_eager(device, seed):
    mix = device.library(MIX).pipeline("mix")
    first_state, *calls = np.random.default_rng(seed).standard_normal((5, SIDE, SIDE), dtype=np.float32)

    def everything_seen(wrap):
        state = device.tensor(first_state)
        function = wrap(random_program(seed, state, mix))
        tensors = [state]
        for pair in (calls[:2], calls[2:]):
            inputs = [device.tensor(array) for array in pair]
            tensors += [*function(*inputs), *inputs]
        return np.stack([tensor.numpy() for tensor in tensors])

    eager = everything_seen(lambda function: function)
    assert np.isfinite(eager).all()
    np.testing.assert_array_equal(everything_seen(am.compile).view(np.uint32), eager.view(np.uint32))
