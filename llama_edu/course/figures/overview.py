"""Live figures for chapter 1."""

from collections.abc import Sequence
from typing import Any

from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, visible, write


@styled()
def next_token(rows: int) -> LiveFigure:
    figure, (top, bottom) = new_figure(
        "a prompt's tokens, and the likeliest next ones", rows=2, height=5,
        left=0.15, right=0.98, top=0.92, bottom=0.11, hspace=0.25, height_ratios=[2, 3.6],
    )  # fmt: skip
    top.set_position((0.03, 0.64, 0.94, 0.28))
    top.set(xlim=(0, 1), ylim=(1.7, -0.4))
    top.axis("off")
    tokens.probability_axes(bottom, rows, "probability of being the next token")

    def paint(pieces: Sequence[str], ids: Sequence[int], best: Sequence[str], probs: Any) -> None:
        skip = 0  # the last tokens that fit on two lines
        while (laid := tokens.flow(pieces[skip:], per_line=88, least=5))[1][-1, 1] > 1:
            skip += 1
        tokens.chips(top, *laid, style.PALE, height=0.5)
        for token, (x, y, width) in zip(ids[skip:], laid[1], strict=True):
            write(top, x + width / 2, y + 0.43, str(token), ha="center", size=10, color=style.GREY)
        which = f"the last {len(ids) - skip} of its" if skip else "its"
        heading(top, f"What the model reads: {which} {len(ids)} tokens, with their ids")
        tokens.probability_bars(bottom, best, probs)

    return LiveFigure(figure, paint)


@styled()
def forming_prediction(n_layers: int, rows: int) -> LiveFigure:
    figure, (curve, guess) = new_figure(
        "the prediction, read out after each block", columns=2,
        left=0.08, right=0.98, top=0.89, bottom=0.16, wspace=0.45,
    )  # fmt: skip
    curve.set(xlim=(-0.5, n_layers + 0.5), ylim=(-0.03, 1.03))
    curve.set(xlabel="blocks passed", ylabel="probability")
    curve.grid()
    tokens.probability_axes(guess, rows)

    def paint(winner: str, by_depth: Any, depth: int, best: Sequence[str], probs: Any) -> None:
        by_depth = as_array(by_depth)
        curve.plot(by_depth, color=style.BAD, label="winner")
        curve.axvline(depth, color=style.GREY, lw=1)
        curve.plot(depth, by_depth[depth], "o", color=style.BAD, ms=10, label="here")
        heading(curve, f"The final answer, {visible(winner)}")
        colours = [style.BAD if piece == winner else style.MAIN for piece in best]
        tokens.probability_bars(guess, best, probs, colours)
        heading(guess, f"If we stopped after {depth} of {n_layers}")

    return LiveFigure(figure, paint)
