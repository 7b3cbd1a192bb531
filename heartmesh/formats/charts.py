"""Small SVG charts for reports."""

import math
from collections.abc import Mapping, Sequence
from html import escape

from heartmesh.formats.html import Colour, svg_figure

# For each AHA segment: its ring's radii, and its start and width in degrees, anticlockwise from the right.
_SEGMENTS = [
    *((inner, inner + 35, 60 + 60 * n, 60) for inner in (105, 70) for n in range(6)),
    *((35, 70, 45 + 90 * n, 90) for n in range(4)),
    (0, 35, 0, 359.99),
]


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="12" dy="4">{escape(text)}</text>'


def bulls_eye(values: Sequence[float], caption: str) -> str:
    """The 17 segments, anterior up and septum left."""

    def at(radius: float, degrees: float) -> tuple[float, float]:
        return 150 + radius * math.cos(math.radians(degrees)), 150 - radius * math.sin(math.radians(degrees))

    drawing = ""
    for value, (inner, outer, start, width) in zip(values, _SEGMENTS, strict=True):
        corners = [
            at(radius, start + width * n / 24)
            for radius, steps in ((outer, range(25)), (inner, range(24, -1, -1)))
            for n in steps
        ]
        outline = " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)
        drawing += (
            f'<polygon points="{outline}" stroke="white" fill="hsl(12,75%,{95 - 45 * value / max(*values, 16):.0f}%)"/>'
        )
        drawing += _text(*at((inner + outer) / 2 if inner else 0, start + width / 2), f"{value:.1f}")
    return svg_figure(300, 300, drawing, f"{caption}: anterior up, septum left")


def line_chart(curves: Mapping[str, tuple[Sequence[float], Colour]], caption: str) -> str:
    top = 50 * math.ceil(max(max(values) for values, _ in curves.values()) / 50)
    drawing, last = "", max(len(values) for values, _ in curves.values()) - 1
    for tick in range(0, top + 1, top // 5):
        y = 215 - 200 * tick / top
        drawing += f'<path d="M36 {y:.1f}H330" stroke="#ddd"/>' + _text(30, y, str(tick), "end")
    for tick in range(0, last + 1, last // 6 + 1):
        drawing += _text(40 + 285 * tick / last, 228, str(tick))
    for name, (values, colour) in curves.items():
        line = " ".join(f"{40 + 285 * n / last:.1f},{215 - 200 * value / top:.1f}" for n, value in enumerate(values))
        drawing += f'<polyline points="{line}" fill="none" stroke="rgb{colour}" stroke-width="2">'
        drawing += f"<title>{escape(name)}</title></polyline>"
    return svg_figure(340, 240, drawing, caption)


def strip_chart(groups: Sequence[tuple[Sequence[float], Colour]], caption: str) -> str:
    """A dot for each value, and a bar at each group's mean."""
    low, high = min(min(values) for values, _ in groups), max(max(values) for values, _ in groups)
    step = 10 ** math.floor(math.log10(max(high - low, 0.01)))
    step *= 0.2 if high - low < 1.5 * step else 0.5 if high - low < 3 * step else 1
    first, last = math.floor(low / step), math.floor(high / step) + 1

    def y(value: float) -> float:
        return 225 - 210 * (value / step - first) / (last - first)

    drawing, width = "", 290 / len(groups)
    for tick in (step * number for number in range(first, last + 1)):
        drawing += f'<path d="M40 {y(tick):.1f}H330" stroke="#ddd"/>' + _text(36, y(tick), f"{tick:.4g}", "end")
    for number, (values, colour) in enumerate(groups):
        left = 40 + width * (number + 0.2)
        drawing += f'<path d="M{left:.1f} {y(sum(values) / len(values)):.1f}h{0.6 * width:.1f}" stroke="black"/>'
        for place, value in enumerate(values):
            x = left + 0.6 * width * (place + 0.5) / len(values)
            drawing += f'<circle cx="{x:.1f}" cy="{y(value):.1f}" r="2.5" fill="rgb{colour}"/>'
    return svg_figure(340, 240, drawing, caption)
