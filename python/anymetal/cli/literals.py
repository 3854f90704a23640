"""Numbers, sizes and other values as they are written on a command line."""

import json
import math
import re
from typing import Any

from anymetal.errors import ArgumentError

_INTEGER = re.compile(r"[+-]?\d+", re.ASCII)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f]+", re.IGNORECASE)
_REAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_NOT_FINITE = re.compile(r"[+-]?(inf|infinity|nan)", re.IGNORECASE)


def parse_value(text: str) -> Any:
    """A number, `true`, `false`, a list such as `1,2,3`, or a JSON list or object. None if it is none of these."""
    text = text.removeprefix("\ufeff").strip()  # "$(cat params.json)" keeps the file's byte-order mark.
    if text.startswith(("[", "{")):
        try:
            return json.loads(text, parse_float=_finite, object_pairs_hook=_fields)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ArgumentError(f"'{text}' is not valid JSON: {error}") from None
    values = [_parse_scalar(part.strip()) for part in text.split(",")]
    if None in values:
        return None
    return values if len(values) > 1 else values[0]


def parse_sizes(text: str, name: str) -> tuple[int, ...]:
    """`1000`, `4x8` or `4,8`."""
    if not re.fullmatch(r"\d+([x,]\d+)*", text.strip(), re.ASCII):
        raise ArgumentError(f"{name} is '{text.strip()}'; write sizes as 1000 or 4x8")
    return tuple(int(size) for size in re.split("[x,]", text))


def _parse_scalar(text: str) -> float | None:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if _REAL.fullmatch(text):
        return _finite(text)
    return float(text) if _NOT_FINITE.fullmatch(text) else None


def _finite(text: str) -> float:
    number = float(text)
    if math.isinf(number):
        raise ArgumentError(f"the number {text} is too large for any type")
    return number


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise ArgumentError(f"the field '{name}' is given twice")
    return dict(pairs)
