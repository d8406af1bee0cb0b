"""Figures for chapter 17."""

from collections.abc import Mapping, Sequence

import numpy as np

from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import CourseFigure, heading, new_figure, styled, write

GUESSED = "#BFE2F7"


@styled()
def drafted_text(texts: Mapping[str, Sequence[Sequence[str]]]) -> CourseFigure:
    """Each text is a list of passes, and each pass its tokens: all but the last were guessed."""
    laid = [
        tokens.flow([p for one in passes for p in one], per_line=88) for passes in texts.values()
    ]
    lines = sum(places[-1, 1] + 2.2 for _, places in laid)
    figure, ax = new_figure("the tokens that were guessed", height=0.6 + 0.34 * lines)
    top = 0.0
    for (name, passes), (labels, places) in zip(texts.items(), laid, strict=True):
        write(ax, 0, top, f"{name}: {len(labels)} tokens in {len(passes)} passes", weight="bold")
        places[:, 1] += top + 0.95
        colours = [c for one in passes for c in [GUESSED] * (len(one) - 1) + [style.MAIN]]
        tokens.chips(ax, labels, places, colours, height=0.85)
        for text, colour in zip(ax.texts[-len(labels) :], colours, strict=True):
            text.set(color=style.INK if colour == GUESSED else "white")
        top = places[-1, 1] + 1.25
    ax.set(
        xlim=(0, 1),
        ylim=(top - 0.6, -0.6),
        title="Pale: a guess that held. Dark: the end of a pass.",
    )
    ax.axis("off")
    return figure


@styled()
def speed_up(longest: int, fastest: float) -> LiveFigure:
    figure, ax = new_figure(
        "the speed-up against the draft's length", left=0.09, right=0.98, top=0.89, bottom=0.16
    )
    ax.set(xlim=(-0.3, longest + 0.3), ylim=(0, 1.15 * fastest), xticks=range(0, longest + 1, 2))
    ax.set(xlabel="guesses in a draft", ylabel="times as fast")
    ax.axhspan(0, 1, color=style.BAD, alpha=0.1, lw=0)
    write(ax, 0, 0.45, "slower than with no draft", color=style.BAD)
    ax.grid()

    def paint(gains: Sequence[float], costs: Sequence[float], length: int) -> None:
        speeds = np.divide(gains, costs)
        ax.plot(speeds, "o-", color=style.MAIN, ms=4, label="speed")
        ax.plot(length, speeds[length], "o", color=style.BAD, ms=11)
        best = int(speeds.argmax())
        write(ax, best, speeds[best] + 0.08 * fastest, "best", ha="center")
        heading(
            ax,
            f"{gains[length]:.2f} tokens for the time of {costs[length]:.2f} passes: "
            f"{speeds[length]:.2f} times as fast",
        )

    return LiveFigure(figure, paint)


@styled()
def timeline(names: Sequence[str], steps: int) -> LiveFigure:
    figure, axes = new_figure(
        "a timeline of static and of continuous batching", rows=len(names), height=4.6,
        left=0.05, right=0.98, top=0.92, bottom=0.12, hspace=0.45,
    )  # fmt: skip
    for ax in axes:
        ax.set(xlim=(0, steps), ylim=(1, 0), yticks=[], ylabel="slots")
    axes[-1].set(xlabel="passes")

    def paint(plans: Sequence[Sequence[tuple[int, int, int]]], slots: int) -> None:
        """A plan has each request's slot, first step and length."""
        for ax, name, plan in zip(axes, names, plans, strict=True):
            slot, start, length = np.array(plan).T
            end = (start + length).max()
            tokens.boxes(ax, 0, 0, end, 1, facecolors=style.PALE)
            look = {"facecolors": style.MAIN, "edgecolors": "white", "label": name}
            tokens.boxes(ax, start, slot / slots, length, 1 / slots, **look)
            for number, (x, y) in enumerate(zip(start + length / 2, slot + 0.5, strict=True)):
                write(ax, x, y / slots, chr(65 + number), ha="center", color="white", size=10)
            busy, wait = length.sum() / slots / end, start.mean()
            heading(ax, f"{name}: {end} passes, {busy:.0%} busy, and a mean wait of {wait:.0f}")

    return LiveFigure(figure, paint)
