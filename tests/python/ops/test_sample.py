import numpy as np
import pytest
from op_reference import normal

import anymetal as am

LAST_UNIFORM = np.nextafter(np.float32(1), np.float32(0))


def allowed_draws(logits, uniform, temperature=1.0, top_k=0, top_p=1.0):
    """By sorting, in float64. More than one where a sum lies within float32's rounding of its bound."""
    order = np.argsort(-logits, kind="stable")[: top_k or None]
    order = order[np.isfinite(logits[order])]
    sums = np.cumsum(np.exp((logits[order].astype(np.float64) - logits.max()) / temperature))
    places = []
    for slack in (1 - 2e-6, 1 + 2e-6):
        kept = sums[: np.searchsorted(sums, top_p * sums[-1] * slack) + 1]
        places.append(min(np.searchsorted(kept, uniform * kept[-1] * slack, side="right"), len(kept) - 1))
    return order[places[0] : places[1] + 1].tolist()


def draw(device, logits, uniform, **options):
    logits, uniform = np.array(logits, np.float32), np.array(uniform, np.float32)
    return am.sample(device.tensor(logits), device.tensor(uniform), **options).numpy().tolist()


@pytest.mark.parametrize("length", [1, 7, 301, 9001])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.3},
        {"top_k": 5},
        {"top_k": 6000},
        {"top_p": 0.8},
        {"temperature": 2, "top_k": 40, "top_p": 0.9},
    ],
    ids=str,
)
def test_draws_match_a_sorted_softmax(any_device, length, options):
    rng = np.random.default_rng(length)
    logits = normal(rng, 10, length) * np.float32([[0.1], [1], [4], [30], [1]] * 2)
    logits[4] = np.round(logits[4])  # Ties, and both zeros.
    logits[5, 1::2] = -np.inf
    logits[9] -= 1000
    uniform = rng.random(10, np.float32)
    uniform[0], uniform[5] = 0, LAST_UNIFORM
    for row, number, drawn in zip(logits, uniform, draw(any_device, logits, uniform, **options), strict=True):
        assert drawn in allowed_draws(row, number, **options)


def test_equal_logits_are_taken_in_order(any_device):
    logits = np.zeros((3, 4096))
    assert draw(any_device, logits, [0, 0.5, LAST_UNIFORM]) == [0, 2048, 4095]
    assert draw(any_device, logits, [0, 0.5, LAST_UNIFORM], top_k=100) == [0, 50, 99]
    assert draw(any_device, logits, [0, 0.5, LAST_UNIFORM], top_p=0.25) == [0, 512, 1023]


@pytest.mark.parametrize("options", [{"temperature": 0}, {"top_k": 1}, {"top_p": 1e-40}, {"temperature": 1e-40}])
def test_settings_that_leave_the_likeliest(any_device, options):
    assert draw(any_device, [[1, 3, 2], [-3e38, 3e38, 0]], [0.99, 0.99], **options) == [1, 1]


@pytest.mark.parametrize("padding", [0, 200])
def test_a_row_that_is_no_distribution_gives_minus_one(any_device, padding):
    rows = [[0, np.nan], [-np.nan, 0], [np.inf, 0], [-np.inf, -np.inf], [0, 1], [0, 1], [0, 1], [0, 1]]
    logits = np.pad(rows, [(0, 0), (0, padding)], constant_values=-np.inf)
    assert draw(any_device, logits, [0, 0, 0, 0, 1, -0.1, np.nan, -0.0]) == [-1] * 7 + [1]


def test_any_layout_and_floating_type(device):
    rng = np.random.default_rng(0)
    logits, uniform = normal(rng, 50, 3, 2).astype(np.float16), rng.random((3, 2), np.float32)
    out = device.zeros((3, 2), "int32")
    am.sample(am.transpose(device.tensor(logits)), am.transpose(device.tensor(uniform)), out=am.transpose(out))
    assert out.numpy().T.tolist() == draw(device, logits.T, uniform.T)
    assert draw(device, np.zeros((0, 5)), []) == []
    assert draw(device, [0, 50], 0.5) == 1


@pytest.mark.parametrize(
    ("logits", "uniform", "options", "message"),
    [
        ([[0, 1]], [0, 0], {}, r"'uniform' must have the shape \(1"),
        (np.zeros((1, 0)), [0], {}, "from 1 to 16777216 columns, but it has 0"),
        (0, 0, {}, "logits"),
        ([0], 0, {"temperature": -1}, "temperature is -1"),
        ([0], 0, {"top_k": -1}, "top_k is -1"),
        ([0], 0, {"top_p": 0}, "top_p is 0"),
    ],
)
def test_refusals(device, logits, uniform, options, message):
    with pytest.raises(am.ArgumentError, match=message):
        draw(device, logits, uniform, **options)
