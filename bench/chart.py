"""Draws speed-ups as an SVG bar chart, on a logarithmic scale."""

import math
from pathlib import Path
from xml.etree import ElementTree

WIDTH = 760
ROW_HEIGHT = 22
LABEL_WIDTH = 210
FIGURE_WIDTH = 70
TOP = 64

FASTER_COLOUR = "#2b6cb0"
SLOWER_COLOUR = "#c05621"


def add(parent: ElementTree.Element, tag: str, text: str | None = None,
        **attributes: float | str) -> None:
    element = ElementTree.SubElement(parent, tag, {
        name.replace("_", "-"): value if isinstance(value, str) else f"{value:.4g}"
        for name, value in attributes.items()})
    element.text = text
    element.tail = "\n"


def times(ratio: float) -> str:
    """Two digits are all that a benchmark can vouch for."""
    return f"{float(f'{ratio:.2g}'):,g}×"


def draw(path: Path, title: str, speed_ups: dict[str, float]) -> None:
    """Each bar starts at 1, so one that points left is a loss."""
    lowest = min(0.0, math.log10(min(speed_ups.values())))
    highest = max(1.0, math.log10(max(speed_ups.values())))
    decade_width = (WIDTH - LABEL_WIDTH - FIGURE_WIDTH) / (highest - lowest)
    bottom = TOP + ROW_HEIGHT * len(speed_ups)

    def x_of(ratio: float) -> float:
        return LABEL_WIDTH + (math.log10(ratio) - lowest) * decade_width

    svg = ElementTree.Element("svg", {
        "xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {WIDTH} {bottom + 12}",
        "font-family": "sans-serif", "font-size": "13"})
    add(svg, "rect", width=WIDTH, height=bottom + 12, fill="white")
    add(svg, "text", title, x=12, y=24, font_size=15, font_weight="bold")
    for power in range(math.ceil(lowest), math.floor(highest) + 1):
        x = x_of(10 ** power)
        add(svg, "line", x1=x, x2=x, y1=TOP - 4, y2=bottom, stroke="#ccc")
        add(svg, "text", times(10 ** power), x=x, y=TOP - 10, text_anchor="middle",
            fill="#555")

    ranked = sorted(speed_ups, key=speed_ups.__getitem__, reverse=True)
    for row, name in enumerate(ranked):
        ratio, y = speed_ups[name], TOP + row * ROW_HEIGHT
        left, right = sorted((x_of(1), x_of(ratio)))
        add(svg, "text", name, x=LABEL_WIDTH - 8, y=y + 15, text_anchor="end")
        add(svg, "rect", x=left, y=y + 3, width=right - left, height=ROW_HEIGHT - 6,
            fill=FASTER_COLOUR if ratio >= 1 else SLOWER_COLOUR)
        add(svg, "text", times(ratio), x=right + 6, y=y + 15)
    ElementTree.ElementTree(svg).write(path, encoding="utf-8")
