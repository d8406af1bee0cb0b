"""Live figures for chapter 5."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, write


@styled()
def gate_surface(values: Any) -> LiveFigure:
    figure, (surface, cut) = new_figure(
        "a gated neuron's output for every gate and up", columns=2, height=4.2,
        left=0.07, right=0.98, top=0.9, bottom=0.14, wspace=0.25,
    )  # fmt: skip
    values = as_array(values)
    span = (values[0], values[-1])
    surface.set(xlim=span, ylim=span, xlabel="gate", ylabel="up")
    cut.set(xlim=span, ylim=(-10, 10), xlabel="gate", ylabel="output")
    cut.grid()

    def paint(name: str, outputs: Any, up: float, along_gate: Any) -> None:
        """outputs[i, j] is for up = values[i] and gate = values[j]."""
        outputs = as_array(outputs)
        reach = np.abs(outputs).max() * 0.6
        look = {"cmap": style.SIGNED, "clim": (-reach, reach), "interpolation": "nearest"}
        surface.imshow(outputs, origin="lower", extent=(*span, *span), aspect="auto", **look)
        surface.axhline(up, color=style.INK, lw=1.5, ls="--")
        cut.plot(values, as_array(along_gate), color=style.MAIN, label="cut")
        heading(surface, f"{name}: orange is +, blue is −")
        heading(cut, f"Along the dashed line, up = {up:g}")

    return LiveFigure(figure, paint)


@styled()
def width_rule() -> LiveFigure:
    figure, ax = new_figure(
        "the four steps from dim to the FFN's width", height=3.2,
        left=0.26, right=0.98, top=0.87, bottom=0.19,
    )  # fmt: skip
    ax.set(xlim=(0, 6.4), ylim=(3.6, -0.6), yticks=[], xlabel="width, in multiples of dim")

    def paint(steps: Mapping[str, int], dim: int) -> None:
        ratios = np.array(list(steps.values())) / dim
        ax.set_xlim(0, 6.4 if ratios.max() < 5.6 else 10)
        colours = [style.PALE] * 3 + [style.MAIN]
        tokens.boxes(ax, 0, np.arange(4) - 0.35, ratios, 0.7, facecolors=colours, label="widths")
        for row, (name, width) in enumerate(steps.items()):
            write(ax, -0.08, row, name, ha="right")
            write(ax, ratios[row] + 0.06, row, f"{width:,}")
        share = 3 * ratios[-1] / 8
        heading(ax, f"Width {width:,}: {share:.0%} of the parameters of a classic FFN")

    return LiveFigure(figure, paint)


@styled()
def neurons() -> LiveFigure:
    figure, ax = new_figure(
        "the neuron that answers most to each token", height=4.6,
        left=0.13, right=0.98, top=0.91, bottom=0.2,
    )  # fmt: skip
    ax.set(xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[])
    figure.supxlabel("neuron (each column on its own scale; orange is +, blue is −)", size=12)
    figure.supylabel("token", x=0.005, size=12)

    def paint(pieces: Sequence[str], numbers: Sequence[int], outputs: Any, title: str) -> None:
        outputs = as_array(outputs)
        scaled = outputs / np.abs(outputs).max(axis=0).clip(min=1e-30)
        tokens.token_map(ax, scaled, cmap=style.SIGNED, clim=(-1, 1))
        tokens.label_rows(ax, pieces)
        tokens.label_columns(ax, [str(number) for number in numbers])
        heading(ax, title)

    return LiveFigure(figure, paint)
