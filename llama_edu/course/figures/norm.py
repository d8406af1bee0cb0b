"""Figures for chapter 2."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from llama_edu.course.figures import style
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import CourseFigure, as_array, heading, new_figure, styled
from llama_edu.course.figures.tokens import boxes


@styled()
def point_clouds(clouds: Mapping[str, Any], radius: float) -> CourseFigure:
    """Sets of 3-D points, each drawn with the same sphere for scale."""
    figure, flat = new_figure("; ".join(clouds))
    flat.remove()
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 25), np.linspace(0, np.pi, 13))
    sphere = radius * np.array(
        [np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)]
    )
    colours = [style.GREY, style.MAIN, style.BAD]
    for index, (title, points) in enumerate(clouds.items()):
        ax: Any = figure.add_subplot(
            1, len(clouds), index + 1, projection="3d", computed_zorder=False
        )
        ax.plot_wireframe(*sphere, color=style.GREY, lw=0.4, alpha=0.5)
        ax.scatter(*as_array(points).T, s=7, color=colours[index % 3])
        reach = max(radius * 1.1, float(np.abs(as_array(points)).max()) * 0.85)
        for number, axis in enumerate("xyz", start=1):
            ax.set(**{f"{axis}lim": (-reach, reach), f"{axis}ticks": []})
            getattr(ax, f"set_{axis}label")(f"$x_{number}$", labelpad=-12)
        ax.set_title(title, loc="center")
        ax.set_box_aspect((1, 1, 1))
        ax.view_init(elev=18, azim=-15)
    return figure


@styled()
def two_norms(width: int) -> LiveFigure:
    figure, axes = new_figure(
        "one vector under RMSNorm and LayerNorm", columns=3,
        left=0.08, right=0.98, top=0.89, bottom=0.16, wspace=0.22,
    )  # fmt: skip
    channels = np.arange(width)
    for ax, reach in zip(axes, (14, 2.2, 2.2), strict=True):
        ax.set(xlim=(-0.6, width - 0.4), ylim=(-reach, reach), xlabel="channel", xticks=channels)
        ax.axhline(0, color=style.GREY, lw=1)
    axes[0].set_ylabel("value (outline: for x itself)")

    def paint(now: Any, at_start: Any, formula: str) -> None:
        """Each holds three rows: the input, RMSNorm's output and LayerNorm's."""
        names, colours = ("Input", "RMSNorm", "LayerNorm"), (style.GREY, style.MAIN, style.BAD)
        panels = zip(axes, names, colours, as_array(now), as_array(at_start), strict=True)
        for ax, name, colour, values, start in panels:
            boxes(ax, channels - 0.25, 0, 0.5, values, facecolors=colour, label=name)
            boxes(ax, channels - 0.38, 0, 0.76, start, facecolors="none", edgecolors=style.INK)
            moved = np.abs(values - start).max()
            verdict = f"changed by {moved:.2f}" if moved >= 0.005 else "unchanged"
            heading(ax, f"{name}: {formula if ax is axes[0] else verdict}", size=12)

    return LiveFigure(figure, paint)


@styled()
def working_range(sizes: Any) -> LiveFigure:
    figure, ax = new_figure(
        "RMSNorm's output size against its input size", left=0.08, right=0.97, top=0.89, bottom=0.17
    )
    sizes = as_array(sizes)
    ax.set(xscale="log", xlim=(sizes[0], sizes[-1]), ylim=(-0.05, 1.25))
    ax.set(xlabel="RMS of the input", ylabel="RMS of the output")
    ax.axhline(1, color=style.GREY, lw=1, ls=":")
    ax.grid()

    def paint(outputs: Any, eps: float, dtype: str) -> None:
        outputs = as_array(outputs)
        ax.plot(sizes, np.minimum(outputs, 1.22), color=style.MAIN, label="output")
        ax.axvline(eps**0.5, color=style.BAD, ls="--", lw=1.5, label="knee")
        style.write(ax, eps**0.5 * 1.2, 0.1, "√ε", color=style.BAD)
        good = sizes[np.abs(outputs - 1) < 0.02]
        ax.axvspan(good[0], good[-1], color=style.SKY, alpha=0.2, lw=0)
        top = "the chart's edge" if good[-1] == sizes[-1] else f"{good[-1]:.3g}"
        heading(ax, f"{dtype}, ε = {eps:g}: within 2% of 1 from {good[0]:.1g} to {top}")
        if (outputs > 1.22).any():
            style.write(ax, 3e-3, 1.12, "← infinite: ε has rounded to 0", color=style.BAD)

    return LiveFigure(figure, paint)
