"""Live figures for chapters 11 and 12."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from llama_edu.accounting.memory import format_bytes
from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, write

_COLOURS = [style.Q, style.K, style.OTHER, style.MAIN]


@styled()
def rank_slices(names: list[str]) -> LiveFigure:
    figure, ax = new_figure(
        "the slice that one rank holds", height=3.6, left=0.17, right=0.98, top=0.88, bottom=0.17
    )
    ax.set(xlim=(0, 1.38), ylim=(len(names) - 0.4, -0.6), xticks=[], xlabel="one box for each rank")
    ax.set_yticks(range(len(names)), names)
    ax.spines[:].set_visible(False)

    def paint(
        ranks: int, rank: int, spans: Mapping[str, tuple[int, int]], weights: int, cache: int
    ) -> None:
        for row, ((name, (start, stop)), colour) in enumerate(
            zip(spans.items(), _COLOURS, strict=True)
        ):
            shades = [colour if other == rank else style.PALE for other in range(ranks)]
            tokens.boxes(
                ax,
                np.arange(ranks) / ranks,
                row - 0.36,
                1 / ranks,
                0.72,
                facecolors=shades,
                edgecolors="white",
                label=name,
            )
            write(
                ax,
                1.02,
                row,
                f"{start:,} to {stop - 1:,}" if stop - start > 1 else f"number {start}",
            )
        heading(
            ax,
            f"Rank {rank} of {ranks}: "
            f"{format_bytes(weights)} of weights, "
            f"{format_bytes(cache)} of cache",
        )

    return LiveFigure(figure, paint)


@styled()
def time_per_token(sizes: list[int]) -> LiveFigure:
    figure, ax = new_figure(
        "time per token against the number of ranks", left=0.1, right=0.98, top=0.89, bottom=0.16
    )
    ax.set(
        xlim=(-0.6, len(sizes) - 0.4),
        ylim=(0, 100),
        xlabel="ranks",
        ylabel="milliseconds per token",
    )
    ax.set_xticks(range(len(sizes)), [str(size) for size in sizes])

    def paint(reading: Any, talking: Any) -> None:
        reading, talking, x = as_array(reading), as_array(talking), np.arange(len(sizes))
        total = reading + talking
        tokens.boxes(ax, x - 0.3, 0, 0.6, reading, facecolors=style.MAIN, label="reading")
        tokens.boxes(ax, x - 0.3, reading, 0.6, talking, facecolors=style.BAD, label="talking")
        for index, value in enumerate(total):
            write(
                ax, index, min(value, 85) + 7, f"{value:,.0f}", ha="center", backgroundcolor="white"
            )
        heading(
            ax,
            f"Reading weights (blue) and all-reduces (orange): fastest on {sizes[total.argmin()]}",
        )

    return LiveFigure(figure, paint)


@styled()
def roofline(bandwidth: float, peak: float) -> LiveFigure:
    """In bytes and in FLOPs per second."""
    figure, ax = new_figure("this machine's roofline", left=0.1, right=0.98, top=0.89, bottom=0.17)
    intensity = np.geomspace(0.25, 2048, 200)
    ax.plot(intensity, np.minimum(bandwidth * intensity, peak) / 1e9, color=style.MAIN)
    ax.set(xscale="log", yscale="log", xlim=(0.25, 2048), ylim=(bandwidth / 8e9, 3 * peak / 1e9))
    ax.set(xlabel="FLOPs per byte of weights read", ylabel="GFLOPs per second")
    ax.grid()

    def paint(intensity: float, tokens_per_second: float) -> None:
        rate = min(bandwidth * intensity, peak)
        ax.plot(intensity, rate / 1e9, "o", color=style.BAD, ms=12, label="here", clip_on=False)
        limit = "memory" if rate < peak else "arithmetic"
        heading(ax, f"Bound by {limit}: at most {tokens_per_second:,.0f} tokens a second")

    return LiveFigure(figure, paint)


@styled()
def rounding(weights: Any) -> LiveFigure:
    figure, ax = new_figure(
        "real weights, rounded to a few bits", left=0.1, right=0.98, top=0.89, bottom=0.16
    )
    weights = as_array(weights)
    reach, x = 1.5 * np.abs(weights).max(), np.arange(len(weights))
    ax.set(xlim=(-1, len(weights)), ylim=(-reach, reach), xlabel="column", ylabel="weight")
    ax.plot(x, weights, "o", mfc="none", mec=style.INK, ms=9, label="original")
    ax.plot([], "o", color=style.BAD, ms=5, label="rounded")
    ax.legend(ncols=2, loc="upper right", borderaxespad=0)

    def paint(rounded: Any, step: float, most: int, error: float) -> None:
        if reach / step < 24:  # or they would merge into grey
            levels = step * np.arange(-most, most + 1)
            ax.hlines(levels[levels < 0.8 * reach], -1, len(weights), color=style.GREY, lw=0.5)
        ax.plot(x, as_array(rounded), "o", color=style.BAD, ms=5, label="rounded weights")
        heading(ax, f"Steps of {step:.2g}: the whole matrix is off by {error:.1%}")

    return LiveFigure(figure, paint)
