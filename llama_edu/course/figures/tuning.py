"""Figures for chapter 14."""

from collections.abc import Sequence
from typing import Any

from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import CourseFigure, heading, new_figure, styled, write

SCORED = "#F6C9A8"


@styled()
def loss_mask(
    lines: int = 6, label: str = "a conversation's tokens and its loss mask"
) -> LiveFigure:
    height = 0.5 + 0.42 * lines
    figure, ax = new_figure(
        label, height=height, left=0.02, right=0.98, top=1 - 0.45 / height, bottom=0.02
    )
    ax.set(xlim=(0, 1), ylim=(1, 0))
    ax.axis("off")

    def paint(pieces: Sequence[str], mask: Sequence[bool]) -> None:
        tokens.coloured_flow(ax, pieces, [SCORED if m else style.PALE for m in mask], lines)
        for text, is_scored in zip(ax.texts, mask, strict=True):
            text.set(weight="bold" if is_scored else "normal")
        heading(ax, f"The loss counts {sum(mask)} of these {len(mask)} tokens (orange and bold)")

    return LiveFigure(figure, paint)


@styled()
def masked_text(pieces: Sequence[str], mask: Any) -> CourseFigure:
    """A text's tokens, with those that the loss counts picked out."""
    lines = int(tokens.flow(pieces, per_line=84)[1][-1, 1]) + 1
    return loss_mask(lines, "the tokens that the loss counts")(pieces, [bool(m) for m in mask])


@styled()
def adapter_strength(
    strengths: Sequence[float], perplexities: Sequence[float], rows: int
) -> LiveFigure:
    figure, (first, cost) = new_figure(
        "a reply's first token and the passage's perplexity, as the adapter is turned up",
        columns=2, left=0.13, right=0.98, top=0.89, bottom=0.16, wspace=0.25,
    )  # fmt: skip
    tokens.probability_axes(first, rows)
    cost.plot(strengths, perplexities, color=style.MAIN)
    cost.set(xlabel="the adapter's strength", ylabel="perplexity on the passage")
    cost.set(title="What it costs elsewhere", xlim=(-0.1, strengths[-1] + 0.1))
    cost.set(ylim=(0, 1.25 * max(perplexities)), xticks=strengths[::2])
    cost.grid()

    def paint(index: int, pieces: Sequence[str], probs: Any) -> None:
        tokens.probability_bars(first, pieces, probs)
        heading(first, f"The reply's first token, at {strengths[index]:g}")
        x, y = strengths[index], perplexities[index]
        cost.plot(x, y, "o", color=style.BAD, ms=11, label="chosen")
        side = "left" if index < len(strengths) / 2 else "right"
        write(cost, x, y + 0.11 * max(perplexities), f"{y:,.1f}", ha=side, color=style.BAD)

    return LiveFigure(figure, paint)
