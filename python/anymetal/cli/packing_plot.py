"""Draws a packing as SVG, with time from left to right and offsets from the bottom up."""

import html
from collections.abc import Sequence

from anymetal.planner import Item, Packing

WIDTH, HEIGHT = 960, 540
LEFT, TOP, RIGHT, BOTTOM = 130, 44, 60, 44
TICKS = 4
GOLDEN_ANGLE = 137.5  # Gives neighbouring rows distant hues.


def svg_of(names: Sequence[str], items: Sequence[Item], packing: Packing) -> str:
    shown = [index for index, item in enumerate(items) if item.size > 0 and item.begin < item.end]
    first = min((items[index].begin for index in shown), default=0)
    span = max((items[index].end for index in shown), default=1) - first
    most = max(packing.size, 1)

    def x(time: int) -> float:
        return LEFT + WIDTH * (time - first) / span

    def y(offset: int) -> float:
        return TOP + HEIGHT * (1 - offset / most)

    heading = f"{packing.size:,} bytes; the dashed line is the lower bound of {packing.lower_bound:,}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + WIDTH + RIGHT} {TOP + HEIGHT + BOTTOM}" '
        'font-family="sans-serif" font-size="13">',
        '<path d="M0 0H9999V9999H0Z" fill="white"/>',
        f'<text x="{LEFT}" y="{TOP - 16}" font-size="16">{heading}</text>',
        '<g stroke="#333" stroke-width="0.4">',
    ]
    for index in shown:
        (begin, end, size, _), offset = items[index], packing.offsets[index]
        name = html.escape("".join(c if c.isprintable() else "?" for c in names[index]))
        parts.append(
            f'<rect x="{x(begin):.3f}" y="{y(offset + size):.3f}" width="{x(end) - x(begin):.3f}" '
            f'height="{HEIGHT * size / most:.3f}" fill="hsl({index * GOLDEN_ANGLE % 360:.0f},55%,72%)">'
            f"<title>{name}: {size:,} bytes at {offset:,}, from {begin} until {end}</title></rect>"
        )
    parts += [
        "</g>",
        f'<path d="M{LEFT} {TOP}v{HEIGHT}h{WIDTH}" fill="none" stroke="black"/>',
        f'<path d="M{LEFT} {y(packing.lower_bound):.3f}h{WIDTH}" stroke="black" stroke-dasharray="6 4"/>',
    ]
    for tick in range(TICKS + 1):
        time, offset = first + span * tick // TICKS, most * tick // TICKS
        parts.append(f'<text x="{x(time):.1f}" y="{TOP + HEIGHT + 20}" text-anchor="middle">{time}</text>')
        parts.append(f'<text x="{LEFT - 8}" y="{y(offset) + 4:.1f}" text-anchor="end">{offset:,}</text>')
    return "\n".join([*parts, "</svg>\n"])
