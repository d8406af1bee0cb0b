"""Live figures for chapter 4."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from llama_edu.accounting.memory import format_bytes
from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, visible, write


@styled()
def wiring() -> LiveFigure:
    figure, (ax, size) = new_figure(
        "query heads wired to KV heads, and the cache's size", rows=2, height=4.2,
        left=0.13, right=0.98, top=0.9, bottom=0.03, hspace=0.35, height_ratios=[2.6, 1],
    )  # fmt: skip
    ax.set(xlim=(0, 1), ylim=(0, 1))
    size.set(xlim=(0, 1.15), ylim=(1.6, -0.6))
    for y, name in ((0.87, "queries"), (0.26, "keys"), (0.08, "values")):
        write(ax, -0.015, y, name, ha="right")
    for y, name in enumerate(("as MHA", "as wired")):
        write(size, -0.015, y, name, ha="right")
    for panel in (ax, size):
        panel.axis("off")

    def paint(reads: Sequence[int], cache_bytes: int, mha_bytes: int, setting: str) -> None:
        """Query head h reads KV head reads[h]."""
        heads, kv_heads = len(reads), max(reads) + 1
        q_x, kv_x = (np.arange(heads) + 0.5) / heads, (np.arange(kv_heads) + 0.5) / kv_heads
        wires = [[(q_x[head], 0.79), (kv_x[kv], 0.34)] for head, kv in enumerate(reads)]
        ax.add_collection(LineCollection(wires, colors=style.GREY, lw=1.2, label="wires"))
        width = min(0.8 / heads, 0.05)
        for x, y, colour in ((q_x, 0.79, style.Q), (kv_x, 0.18, style.K), (kv_x, 0, style.V)):
            tokens.boxes(ax, x - width / 2, y, width, 0.16, facecolors=colour)
        kind = "MHA" if kv_heads == heads else "MQA" if kv_heads == 1 else "GQA"
        heading(ax, f"{kind}: {heads} query heads, {kv_heads} KV, groups of {heads // kv_heads}")
        lengths = np.array([1, cache_bytes / mha_bytes])
        colours = [style.PALE, style.MAIN]
        tokens.boxes(size, 0, [-0.35, 0.65], lengths, 0.7, facecolors=colours, label="cache")
        for row, count in enumerate((mha_bytes, cache_bytes)):
            write(size, lengths[row] + 0.01, row, format_bytes(count))
        heading(size, f"KV cache: {setting}")

    return LiveFigure(figure, paint)


@styled()
def group_of_heads(count: int) -> LiveFigure:
    """A short text labels the maps' rows and columns. A long one has no room for that, and is
    written out below them instead, shaded by one row."""
    figure, _ = new_figure(
        "attention weights of the heads in one group", columns=count + 1, height=4.4, left=0
    )
    *maps, passage = figure.axes
    for ax in figure.axes:
        ax.set(xlim=(0, 1), ylim=(1, 0))
        ax.axis("off")  # nothing is fixed, so the panels can move from frame to frame
    passage.set_position((0.02, 0.01, 0.96, 0.36))
    width = 0.85 / count

    def paint(
        pieces: Sequence[str], heads: Mapping[int, Any], title: str, chosen: int, query: int,
        labelled: bool,
    ) -> None:  # fmt: skip
        step, bottom = 1 / len(pieces), 0.26 if labelled else 0.45
        for index, (ax, (head, weights)) in enumerate(zip(maps, heads.items(), strict=True)):
            ax.set_position((0.14 + index * width, bottom, 0.95 * width, 0.86 - bottom))
            weights = as_array(weights)
            future = np.triu(np.ones_like(weights, dtype=bool), 1)
            tokens.token_map(ax, np.ma.array(weights, mask=future), cmap=style.AMOUNT, clim=(0, 1))
            tokens.boxes(ax, 0, query * step, 1, step, facecolors="none", edgecolors=style.BAD)
            weight = "bold" if head == chosen else "normal"
            heading(ax, f"query head {head}", color=style.Q, size=12, weight=weight)
            if labelled and head == chosen:  # labels are most of a frame's cost: draw them once
                tokens.label_columns(ax, pieces)
        page = {"transform": figure.transFigure}
        write(passage, 0.14, 0.965, title, size=13, **page)
        side = "query: the token that reads" if labelled else "query, from 0"
        write(passage, 0.02, (bottom + 0.86) / 2, side, rotation=90, ha="center", **page)
        if labelled:
            tokens.label_rows(maps[0], pieces)
            key = "key: the token being read (white is weight 0, dark blue is 1)"
            write(passage, 0.55, 0.035, key, ha="center", **page)
        else:
            row = f"The marked row: what head {chosen} reads for {visible(pieces[query])} (boxed)"
            write(passage, 0.02, 0.405, row, **page)
            tokens.shaded_flow(passage, pieces, as_array(heads[chosen][query]), query)

    return LiveFigure(figure, paint)
