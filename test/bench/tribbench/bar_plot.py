"""Draws pairs of figures as an SVG small enough to keep with the manual: a bar for each median, and a line
for its range. Each pair has a scale of its own, from zero."""

from collections.abc import Sequence
from html import escape

from .case import Case
from .results import Result
from .tables import number, split

WIDTH, BARS_FROM, BARS_WIDTH = 760, 400, 340
ROW, GAP = 15, 9
COLOURS = ("#56b4e9", "#e69f00")  # they stay apart for the colour-blind
PEERS = ("Open MPI", "Gloo", "Redis", "etcd", "testpmd", "Linux bridge", "stock")


def _bar(result: Result, figure: str, top: int, scale: float, colour: str) -> str:
    median, least, greatest = (round(value * scale) for value in result.figures[figure])
    label, unit = split(figure)
    return (
        f'<text x="{BARS_FROM - 6}" y="{top + 11}" text-anchor="end">'
        f"{escape(f'{label}: {number(result.median(figure))} {unit}')}</text>"
        f'<path d="M{BARS_FROM} {top + 1}h{median}v13h-{median}z" fill="{colour}"/>'
        f'<path d="M{BARS_FROM + least} {top + 4}v7m0-3.5h{greatest - least}m0-3.5v7" stroke="#222"/>'
    )


def draw(cases: Sequence[tuple[Case, Result]]) -> str | None:
    """None if no case sets two figures against each other."""
    parts, top = [], GAP
    for case, result in cases:
        pairs = [[r.numerator, r.denominator] for r in case.ratios if isinstance(r.denominator, str)]
        if pairs:
            parts.append(f'<text x="8" y="{top + 11}" font-weight="bold">{escape(case.name)}</text>')
        for pair in pairs:
            scale = BARS_WIDTH / max(result.figures[figure][2] for figure in pair)
            pair.sort(key=lambda figure: figure.startswith(PEERS))  # a peer always has the second colour
            for figure, colour in zip(pair, COLOURS, strict=True):
                parts.append(_bar(result, figure, top, scale, colour))
                top += ROW
            top += GAP
    if not parts:
        return None
    frame = f'width="{WIDTH}" height="{top}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {frame} fill="#fff"/>', *parts, "</svg>\n"])
