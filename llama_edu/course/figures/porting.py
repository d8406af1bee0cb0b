"""The live figure for chapter 9."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from llama_edu.course.figures import style
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled


@styled()
def error_map(steps: Sequence[str], n_layers: int, tolerance: float) -> LiveFigure:
    figure, ax = new_figure(
        "the error of every tensor in a faulty port", height=4.2,
        left=0.2, right=0.98, top=0.91, bottom=0.14,
    )  # fmt: skip
    ax.set(xlim=(-0.5, n_layers - 0.5), ylim=(len(steps) - 0.5, -0.5))
    ax.set_xlabel("layer (white matches the reference; darker is further off)")
    ax.set_yticks(range(len(steps)), steps)

    def paint(errors: Any) -> None:
        """[layers, steps], which is the order in which they are computed."""
        errors = np.nan_to_num(as_array(errors), nan=np.inf)
        look = {"cmap": style.AMOUNT, "clim": (np.log10(tolerance), 0), "interpolation": "nearest"}
        ax.imshow(np.log10(errors.clip(tolerance, 1)).T, aspect="auto", **look)
        if not (errors > tolerance).any():
            return heading(ax, "Every tensor matches")
        layer, step = np.argwhere(errors > tolerance)[0]
        ax.plot(
            layer, step, "o", ms=17, mfc="none", mec=style.BAD, mew=3, label="first", clip_on=False
        )
        heading(
            ax, f"First difference: layer {layer}, {steps[step]}, off by {errors[layer, step]:.2%}"
        )

    return LiveFigure(figure, paint)
