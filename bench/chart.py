"""Draws how far ahead of its peer each row is, as SVG."""

import math
from collections.abc import Sequence
from xml.sax.saxutils import escape

from results import COSTS, Row

LABEL_WIDTH, OCTAVE_WIDTH, LINE_HEIGHT, TOP = 400, 70, 18, 46
LEAST, MOST = 0.5, 16


def chart_of(rows: Sequence[Row]) -> str:
    rows = [row for row in rows if row.target is not None and row.unit not in {"MiB", "millinats"}]
    width, bottom = _place(MOST) + 50, TOP + LINE_HEIGHT * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 8}"',
        '     font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="8" y="16">Speed as a multiple of the peer\'s. A tick marks the target; orange misses it.</text>',
    ]
    for factor in (0.5, 1, 2, 4, 8, 16):
        parts.append(f'<path d="M{_place(factor)} {TOP - 4}V{bottom}" stroke="#ccc"/>')
        parts.append(f'<text x="{_place(factor)}" y="{TOP - 8}" text-anchor="middle">{factor:g}</text>')
    for line, row in enumerate(rows):
        power = -1 if row.unit in COSTS else 1
        speed, y = row.ratio**power, TOP + LINE_HEIGHT * line
        left, right = sorted((_place(1), _place(speed)))
        target = _place((row.target or 1) ** power)
        colour = "#3572b0" if row.is_met else "#e08020"
        parts += [
            f'<text x="{LABEL_WIDTH - 8}" y="{y + 12}" text-anchor="end">{escape(f"{row.work} / {row.peer}")}</text>',
            f'<rect x="{left}" y="{y + 2}" width="{max(right - left, 1)}" height="12" fill="{colour}"/>',
            f'<path d="M{target} {y}v16" stroke="black"/>',
            f'<text x="{max(right, target) + 5}" y="{y + 12}">{speed:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def _place(factor: float) -> int:
    return LABEL_WIDTH + round(OCTAVE_WIDTH * math.log2(min(max(factor, LEAST), MOST) / LEAST))
