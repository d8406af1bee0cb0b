"""Live figures for chapter 6."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from llama_edu.course.display import rounded
from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, visible, write


@styled()
def additions(n_layers: int) -> LiveFigure:
    figure, ax = new_figure(
        "what each sublayer adds to the residual stream", height=4.2,
        left=0.09, right=0.98, top=0.9, bottom=0.14,
    )  # fmt: skip
    floor = 0.01
    ax.set(yscale="log", ylim=(floor, 1e4), xlim=(-0.7, n_layers - 0.3))
    ax.set(xlabel="layer", ylabel="size (RMS)")
    ax.grid(axis="y")
    key = [
        Line2D([], [], color=style.INK, label="the stream, after the layer"),
        Patch(color=style.SKY, label="attention adds"),
        Patch(color=style.OTHER, label="FFN adds"),
    ]
    ax.legend(handles=key, ncols=3, loc="upper left", borderaxespad=0)

    def paint(piece: str, position: int, stream: Any, attention: Any, ffn: Any) -> None:
        layers = np.arange(n_layers)
        for offset, sizes, colour, name in (
            (-0.4, attention, style.SKY, "attention"),
            (0, ffn, style.OTHER, "ffn"),
        ):
            heights = as_array(sizes).clip(min=floor) - floor
            tokens.boxes(ax, layers + offset, floor, 0.4, heights, facecolors=colour, label=name)
        ax.plot(layers, as_array(stream), color=style.INK, label="stream")
        heading(ax, f"Token {position}: {visible(piece)}")

    return LiveFigure(figure, paint)


@styled()
def switched_off(n_layers: int) -> LiveFigure:
    figure, (panel, ax) = new_figure(
        "the model's guesses with some layers off", rows=2, height=4.8,
        left=0.12, right=0.98, top=0.92, bottom=0.29, hspace=0.75, height_ratios=[1, 2.6],
    )  # fmt: skip
    panel.set(xlim=(-0.5, n_layers - 0.5), ylim=(1.5, -0.75), xlabel="layer")
    panel.set_yticks([0, 1], ["attention", "FFN"])
    ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[], ylabel="probability of\nthe true token")
    write(ax, -0.02, -0.2, "true", ha="right", color=style.GREY)
    write(ax, -0.02, -0.62, "its guess", ha="right", color=style.GREY)

    def paint(
        is_on: Any,
        truth: Sequence[str],
        guesses: Sequence[str],
        probs: Any,
        intact: Any,
        shown: slice,
    ) -> None:
        """is_on is [2, layers]: attention, then the FFN. The perplexity is the whole text's."""
        rows, layers = np.indices(np.shape(is_on)).reshape(2, -1)
        colours = np.where(np.ravel(is_on), np.where(rows, style.OTHER, style.SKY), style.PALE)
        tokens.boxes(panel, layers - 0.42, rows - 0.42, 0.84, 0.84, facecolors=colours)
        probs, intact = as_array(probs), as_array(intact)
        now, before = (rounded(np.exp(-np.log(p.clip(min=1e-38)).mean())) for p in (probs, intact))
        heading(panel, f"Perplexity {now}, against {before} with every layer on (outlines)")
        truth, guesses, probs, intact = truth[shown], guesses[shown], probs[shown], intact[shown]
        step = 1 / len(truth)
        left = np.arange(len(truth)) * step + 0.15 * step
        tokens.boxes(ax, left, 0, 0.7 * step, probs, facecolors=style.MAIN, label="probability")
        tokens.boxes(ax, left, 0, 0.7 * step, intact, facecolors="none", edgecolors=style.GREY)
        for x, true, guess in zip(left + 0.35 * step, truth, guesses, strict=True):
            look = {"ha": "center", "rotation": 30, "size": 11}
            write(ax, x, -0.2, visible(true, 10), **look)
            write(
                ax,
                x,
                -0.62,
                visible(guess, 10),
                color=style.INK if guess == true else style.BAD,
                **look,
            )

    return LiveFigure(figure, paint)


@styled()
def error_by_depth(errors: Any, tolerance: float, title: str) -> style.CourseFigure:
    """errors[0] is after the embedding, and errors[n] after n blocks."""
    figure, ax = new_figure(title, height=3.4)
    errors = as_array(errors)
    broken, depth = ~np.isfinite(errors), np.arange(len(errors))
    ax.plot(depth, errors.clip(min=1e-9), "o-", color=style.MAIN, ms=4)
    ax.plot(depth[broken], np.ones(broken.sum()), "x", color=style.BAD, label="NaN or infinite")
    ax.axhline(tolerance, color=style.GREY, ls=":", lw=1.2)
    note = "below this line: rounding"
    write(ax, 0.99, tolerance, note, transform=ax.get_yaxis_transform(), ha="right", va="bottom")
    top = max(10.0, 3 * errors[~broken].max())
    ax.set(yscale="log", ylim=(3e-10, top), title=title, xlabel="blocks passed")
    ax.set_ylabel("relative error\n(none is drawn at $10^{-9}$)")
    ax.grid()
    if broken.any():
        ax.legend()
    return figure
