"""Live figures for chapter 16."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from llama_edu.accounting.memory import format_bytes
from llama_edu.course.display import rounded
from llama_edu.course.figures import style
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, write


@styled()
def rank_cut(full: int, perplexities: Mapping[int, float]) -> LiveFigure:
    figure, (spectrum, cost) = new_figure(
        "singular values that are kept and cut, and the perplexity at each rank",
        columns=2, left=0.08, right=0.98, top=0.89, bottom=0.16, wspace=0.28,
    )  # fmt: skip
    spectrum.set(xlim=(0, full), ylim=(0, 1.02), xlabel="direction, strongest first")
    spectrum.set(ylabel="singular value, over the largest")
    ranks = sorted(perplexities)
    scores = [perplexities[rank] for rank in ranks]
    cost.plot(ranks, scores, "o-", color=style.MAIN, ms=4)
    cost.set(yscale="log", xlabel="rank, in every layer", ylabel="perplexity on the passage")
    cost.set(ylim=(min(scores) / 2, 2 * max(scores)), xticks=ranks[::2])
    cost.grid()

    def paint(values: Any, rank: int, layer: int) -> None:
        values, edges = as_array(values), np.arange(full + 1)
        values = values / values[0]
        spectrum.stairs(values, edges, fill=True, color=style.GREY, alpha=0.35)
        spectrum.stairs(values[:rank], edges[: rank + 1], fill=True, color=style.MAIN)
        kept = (values[:rank] ** 2).sum() / (values**2).sum()
        heading(spectrum, f"Layer {layer} keeps {kept:.1%} of its sum of squares")
        cost.plot(rank, perplexities[rank], "o", color=style.BAD, ms=11, label="chosen")
        heading(cost, f"{rank / full:.0%} of the cache: perplexity {rounded(perplexities[rank])}")

    return LiveFigure(figure, paint)


@styled()
def cache_growth(contexts: Sequence[int]) -> LiveFigure:
    figure, ax = new_figure(
        "the cache against the context, for four kinds of attention",
        height=4.2, left=0.11, right=0.72, top=0.9, bottom=0.14,
    )  # fmt: skip
    ax.set(xscale="log", yscale="log", xlim=(contexts[0], contexts[-1]), ylim=(2**25, 2**43))
    ax.set_xticks(contexts[::2], [f"{n:,}" for n in contexts[::2]])
    ax.set_yticks(sizes := [2**p for p in (26, 30, 34, 37, 40)], [*map(format_bytes, sizes)])
    ax.minorticks_off()
    ax.set(xlabel="tokens in the context", ylabel="one text's cache")
    ax.grid()

    def paint(curves: Mapping[str, Sequence[int]], index: int) -> None:
        ax.axvline(contexts[index], color=style.GREY, lw=1.2)
        for row, (name, sizes) in enumerate(curves.items()):
            colour, dash, y = style.SERIES[row], style.DASHES[row], 0.93 - 0.24 * row
            ax.plot(contexts, sizes, dash, color=colour, label=name)
            ax.plot(contexts[index], sizes[index], "o", color=colour, ms=8, clip_on=False)
            ax.plot([1.05, 1.11], [y, y], dash, color=colour, transform=ax.transAxes, clip_on=False)
            write(ax, 1.13, y, name, transform=ax.transAxes)
            write(
                ax,
                1.13,
                y - 0.08,
                format_bytes(sizes[index]),
                transform=ax.transAxes,
                weight="bold",
            )
        heading(ax, f"At {contexts[index]:,} tokens")

    return LiveFigure(figure, paint)
