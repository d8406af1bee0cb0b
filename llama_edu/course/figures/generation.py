"""Live figures for chapter 8."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, visible, write


@styled()
def cache_steps(pieces: Sequence[str]) -> LiveFigure:
    figure, (grid, cache) = new_figure(
        "the mask and the cache, one pass at a time", rows=2, height=4.9,
        left=0.15, right=0.98, top=0.92, bottom=0.14, hspace=0.08, height_ratios=[5, 1],
    )  # fmt: skip
    length, labels = len(pieces), [visible(piece, 7) for piece in pieces]
    grid.set(xlim=(-0.5, length - 0.5), ylim=(length - 0.5, -0.5), xticks=[], ylabel="query")
    grid.set_yticks(range(length), labels, parse_math=False)
    cache.set(xlim=(-0.5, length - 0.5), ylim=(1.5, -0.5), xlabel="key: a slot of the cache")
    cache.set_xticks(range(length), labels, parse_math=False)
    cache.set_yticks([0, 1], ["keys", "values"])

    def paint(mask: Any) -> None:
        """The mask of this pass: [new, cached + new]."""
        mask = as_array(mask) > 0
        (new, total), cached = mask.shape, mask.shape[1] - mask.shape[0]
        rows, columns = np.indices(mask.shape).reshape(2, -1)
        colours = np.where(mask.ravel(), style.Q, style.PALE)
        tokens.boxes(
            grid, columns - 0.46, cached + rows - 0.42, 0.92, 0.84, facecolors=colours, label="mask"
        )
        strength = np.where(np.arange(total) < cached, 0.35, 1)
        for row, colour in enumerate((style.K, style.V)):
            tokens.boxes(
                cache,
                np.arange(total) - 0.46,
                row - 0.42,
                0.92,
                0.84,
                facecolors=colour,
                alpha=strength,
            )
        heading(grid, f"{cached} cached, {new} new: the mask is {new} × {total} (blue may be read)")

    return LiveFigure(figure, paint)


@styled()
def reshaped_distribution(rows: int) -> LiveFigure:
    figure, ax = new_figure(
        "the next token's distribution, before and after", height=4.2,
        left=0.17, right=0.98, top=0.91, bottom=0.14,
    )  # fmt: skip
    tokens.probability_axes(ax, rows + 1, "probability of being picked (outline: the model's own)")
    write(ax, -0.02, rows, "all the rest", ha="right", style="italic")

    def paint(pieces: Sequence[str], before: Any, after: Any, candidates: int) -> None:
        """The likeliest tokens' probabilities; the rest is what they leave of 1."""
        before, after = (np.append(p, max(0, 1 - p.sum())) for p in map(as_array, (before, after)))
        tokens.probability_bars(ax, [*pieces, ""], after, style.SKY)
        tokens.boxes(
            ax,
            0,
            np.arange(rows + 1) - 0.42,
            before,
            0.84,
            facecolors="none",
            edgecolors=style.GREY,
        )
        heading(ax, f"Tokens that can still be picked: {candidates:,}")

    return LiveFigure(figure, paint)
