"""Live figures for chapter 7."""

from collections.abc import Mapping

import numpy as np

from llama_edu.accounting.memory import format_bytes
from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import heading, new_figure, short_number, styled, write


@styled()
def breakdown(names: list[str]) -> LiveFigure:
    figure, ax = new_figure(
        "a model's parameters, part by part",
        height=3.3,
        left=0.15,
        right=0.98,
        top=0.87,
        bottom=0.18,
    )
    tokens.probability_axes(ax, len(names), "share of all parameters")
    ax.set_yticks(range(len(names)), [name.replace("_", "-") for name in names])

    def paint(parts: Mapping[str, int]) -> None:
        total, rows = sum(parts.values()), np.arange(len(parts))
        shares = np.array([count / total for count in parts.values()])
        colours = [style.PARTS[name] for name in parts]
        tokens.boxes(ax, 0, rows - 0.35, shares, 0.7, facecolors=colours, label="shares")
        for row, count in enumerate(parts.values()):
            write(ax, shares[row] + 0.012, row, short_number(count) if count else "0 (tied)")
        heading(ax, f"{total:,} parameters ({short_number(total)})")

    return LiveFigure(figure, paint)


@styled()
def fit() -> LiveFigure:
    figure, ax = new_figure(
        "weights and cache against a device's memory", height=3,
        left=0.12, right=0.98, top=0.85, bottom=0.2,
    )  # fmt: skip
    ax.set(xlim=(0, 2), ylim=(2.6, -0.6), xlabel="share of the device's memory")
    ax.set_xticks([0, 0.5, 1, 1.5], ["0", "50%", "100%", "150%"])
    ax.set_yticks(range(3), ["weights", "KV cache", "together"])
    ax.axvspan(1, 2, color=style.BAD, alpha=0.08, lw=0)
    ax.axvline(1, color=style.BAD, lw=1.5)

    def paint(weights: int, cache: int, capacity: int) -> None:
        sizes = [weights, cache, weights + cache]
        shares = np.array([min(size / capacity, 1.65) for size in sizes])
        spare = capacity - sizes[-1]
        colours = [style.GREY, style.SKY, style.MAIN if spare >= 0 else style.BAD]
        tokens.boxes(ax, 0, np.arange(3) - 0.35, shares, 0.7, facecolors=colours, label="shares")
        for row, size in enumerate(sizes):
            overflow = "▶ " if size > 1.65 * capacity else ""
            write(ax, shares[row] + 0.02, row, overflow + format_bytes(size))
        verdict = "Fits in {}, with {} to spare" if spare >= 0 else "Does not fit in {}: {} over"
        heading(ax, verdict.format(format_bytes(capacity), format_bytes(abs(spare))))

    return LiveFigure(figure, paint)
