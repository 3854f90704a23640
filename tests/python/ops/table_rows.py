"""A row of the table: one call of an op, with NumPy arrays where the op takes tensors."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Weights:
    """Stands for a `WeightMatrix`."""

    values: np.ndarray


def describe(value):
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, list):
        return f"[{','.join(map(describe, value))}]"
    return describe(value.values) if isinstance(value, Weights) else str(value)


class Row:
    def __init__(self, op, *arguments, **options):
        self.op, self.arguments, self.options = op, arguments, options

    def __str__(self):
        words = [*map(describe, self.arguments), *(f"{key}={describe(value)}" for key, value in self.options.items())]
        return "-".join([self.op, *words]).replace(" ", "")

    def call(self, function, convert=lambda value: value, **extra):
        def each(value):
            return [each(item) for item in value] if isinstance(value, list) else convert(value)

        return function(*map(each, self.arguments), **{key: each(v) for key, v in self.options.items()}, **extra)


def planted(x, *changes):
    """`x`, with each (index, value) written to it."""
    for index, value in changes:
        x[index] = value
    return x
