"""Live figures for chapter 15."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import (
    as_array,
    heading,
    new_figure,
    short_number,
    styled,
    write,
)


@styled()
def choices(count: int) -> LiveFigure:
    figure, (grid, load) = new_figure(
        "which expert gets which token", columns=2, height=4.2, width_ratios=[6, 1],
        left=0.07, right=0.98, top=0.9, bottom=0.22, wspace=0.05,
    )  # fmt: skip
    middles = (np.arange(count) + 0.5) / count
    grid.set(xlim=(0, 1), ylim=(1, 0), xticks=[], ylabel="expert")
    grid.set_yticks(middles, range(count))
    load.set(xlim=(0, 0.75), ylim=(1, 0), yticks=[], xlabel="share of jobs")
    load.set_xticks([0, 0.5], ["0", "50%"])

    def paint(pieces: Sequence[str], gates: Any, layer: int) -> None:
        gates = as_array(gates).T
        tokens.token_map(grid, gates, cmap=style.AMOUNT, vmin=-0.02, vmax=1)
        tokens.label_columns(grid, pieces)
        for expert, token in zip(*gates.nonzero(), strict=True):
            weight, x = gates[expert, token], (token + 0.5) / len(pieces)
            ink = "white" if weight > 0.65 else style.INK
            write(grid, x, middles[expert], f"{100 * weight:.0f}", ha="center", size=11, color=ink)
        shares = (gates > 0).sum(axis=1) / (gates > 0).sum()
        look = {"facecolors": style.OTHER, "label": "load"}
        tokens.boxes(load, 0, middles - 0.35 / count, shares, 0.7 / count, **look)
        heading(grid, f"Layer {layer}: the weight of each chosen expert, in percent")

    return LiveFigure(figure, paint)


@styled()
def design(dense: int) -> LiveFigure:
    """`dense` is the size of Mistral 7B, which the experts are put into."""
    figure, (tiles, sizes) = new_figure(
        "a mixture's experts, and its total and active parameters", columns=2, height=3.4,
        width_ratios=[2, 5], left=0.02, right=0.98, top=0.87, bottom=0.18, wspace=0.25,
    )  # fmt: skip
    tiles.set(xlim=(0, 1), ylim=(1, 0))
    tiles.axis("off")
    sizes.set(xscale="log", xlim=(1e9, 6e12), ylim=(2.6, -0.6), xlabel="parameters (log scale)")
    sizes.set_xticks([1e9, 1e10, 1e11, 1e12], ["1B", "10B", "100B", "1T"])
    sizes.set_xticks([], minor=True)
    sizes.set_yticks(range(3), ["total", "active", "Mistral"])

    def paint(count: int, chosen: int, total: int, active: int) -> None:
        side = math.ceil(math.sqrt(count))
        row, column = np.divmod(np.arange(count), side)
        is_chosen = np.random.default_rng(0).permutation(count) < chosen
        colours = [style.BAD if lit else style.PALE for lit in is_chosen]
        tokens.boxes(tiles, column / side, row / side, 0.88 / side, 0.88 / side, facecolors=colours)
        heading(tiles, f"A token uses {chosen} of {count}")
        counts = np.array([total, active, dense], dtype=float)
        look = {"facecolors": [style.MAIN, style.BAD, style.GREY], "label": "sizes"}
        tokens.boxes(sizes, 1e9, np.arange(3) - 0.35, counts - 1e9, 0.7, **look)
        for place, size in enumerate(counts):
            write(sizes, 1.15 * size, place, short_number(size))
        memory = f"{2 * total / 2**30:,.0f} GiB in float16"
        heading(sizes, f"{memory}, and {active / dense:.1f} times Mistral's arithmetic")

    return LiveFigure(figure, paint)
