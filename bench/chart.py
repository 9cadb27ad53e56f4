"""Draws the CSV of bench/table.py as an SVG, in colours that suit light and dark pages."""

import argparse
import csv
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

from timers import Row

OURS, CUBLAS, PEER, INK = "#1f9d55", "#8b949e", "#d9822b", "#768390"
WIDTH, NAME_X, SHAPE_X, BARS_X, UNIT = 860, 8, 232, 244, 220  # UNIT: the length of the best form
TOP, BAR, GAP = 92, 12, 7
LONGEST = 2.0  # in a row with a longer bar, the bars are shortened alike and drawn broken
SIDES = {"ours": OURS, "cublas": CUBLAS, "peer": PEER}
FORM_NAMES = {"i8": "INT8", "e4m3": "FP8", "bf16": "BF16"}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 1}" fill="{colour}"/>'


def short_shape(shape: str) -> str:
    sizes = shape.split("x")
    return f"{sizes[0]}\N{SUPERSCRIPT THREE}" if len(set(sizes)) == 1 else shape


def number(field: str) -> float:
    """NaN for a word, such as "refused"."""
    return float(field) if field[:1].isdigit() else math.nan


def ratio_to_best(row: Row, side: str) -> float:
    return number(row["best_us"]) / number(row[f"{side}_us"])


def bar(y: int, row: Row, side: str, colour: str) -> Iterator[str]:
    tops = number(row[f"{side}_tops"])
    ratio = ratio_to_best(row, side)
    longest = max(LONGEST, *(ratio_to_best(row, other) for other in SIDES))
    label = row[f"{side}_tops"] if math.isnan(tops) else f"{tops:,.0f}"
    length = 0.0 if math.isnan(ratio) else UNIT * ratio * LONGEST / longest
    if longest > LONGEST and length > 16:
        yield box(BARS_X, y, 8, colour) + box(BARS_X + 13, y, length - 13, colour)
    elif length:
        yield box(BARS_X, y, length, colour)
    style = f'font-size="11" fill="{INK if side == "cublas" else colour}"'
    if side == "ours" and length:
        label += f" ({ratio:.2f}x {FORM_NAMES[row['best_inputs']]})"
        style += ' font-weight="bold"'
    elif side == "peer":
        label += f" {row['peer']}"
    end = BARS_X + length + 4
    crosses_line = end < BARS_X + UNIT + 4 and end + 6.5 * len(label) > BARS_X + UNIT
    yield text(BARS_X + UNIT + 4 if crosses_line else end, y + BAR - 2, label, style)


def heading(rows: list[Row]) -> Iterator[str]:
    title = "Speed against cuBLAS's best form of the same size; the labels are TOP/s"
    yield text(NAME_X, 20, title, 'font-size="15" font-weight="bold"')
    machine = "{gpu}, driver {driver}, cuBLAS {cublas_version}. Packing is included."
    yield text(NAME_X, 39, machine.format_map(rows[0]))
    keys = [("tcshim", OURS), ("cuBLAS, same call", CUBLAS), ("another library", PEER)]
    x = NAME_X
    for name, colour in keys if any(row["peer"] for row in rows) else keys[:2]:
        yield box(x, 52, 18, colour) + text(x + 24, 62, name)
        x += 48 + 7 * len(name)
    yield text(BARS_X + UNIT, TOP - 10, "cuBLAS on aligned TN", 'text-anchor="middle"')


def draw(rows: list[Row]) -> str:
    parts, y = list(heading(rows)), TOP
    for row in rows:
        parts.append(text(NAME_X, y + BAR + 4, row["case"], 'font-weight="bold"'))
        parts.append(text(SHAPE_X, y + BAR + 4, short_shape(row["shape"]), 'text-anchor="end"'))
        for side, colour in SIDES.items():
            if row[f"{side}_tops"]:
                parts += bar(y, row, side, colour)
                y += BAR
        y += GAP
    path = f"M{BARS_X + UNIT} {TOP - 5}V{y}"
    parts.append(f'<path d="{path}" stroke="{INK}" stroke-dasharray="3 3"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + GAP}" '
        f'viewBox="0 0 {WIDTH} {y + GAP}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="12" fill="{INK}">\n' + "\n".join(parts) + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("svg", type=Path)
    options = parser.parse_args()
    rows = list(csv.DictReader(options.csv.read_text().splitlines()))
    if not rows or "best_tops" not in rows[0]:
        parser.error(f"{options.csv} holds no results of bench/table.py")
    options.svg.write_text(draw(rows), encoding="utf-8")


if __name__ == "__main__":
    main()
