"""Figures for chapter 3."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.patches import Circle, Wedge

from llama_edu.course.figures import style
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import (
    Axes,
    CourseFigure,
    as_array,
    heading,
    new_figure,
    styled,
    write,
)


def _plane(ax: Axes, reach: float) -> None:
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set(xlabel="real part", ylabel="imaginary part")
    ax.axhline(0, color=style.PALE, lw=1, zorder=0)
    ax.axvline(0, color=style.PALE, lw=1, zorder=0)


def _arrow(ax: Axes, z: complex, name: str, colour: str, gap: float = 1.17) -> None:
    ax.plot([0, 0.9 * z.real], [0, 0.9 * z.imag], color=colour, lw=3, solid_capstyle="butt")
    corner = (3, 0, np.angle(z, deg=True) - 90)
    ax.plot(0.93 * z.real, 0.93 * z.imag, marker=corner, ms=14, color=colour, label=name)
    write(ax, gap * z.real, gap * z.imag, name, ha="center", size=13)


@styled()
def complex_plane(arrows: Mapping[str, complex], *, title: str) -> CourseFigure:
    figure, ax = new_figure(title, height=4.4)
    _plane(ax, 1.55 * max(map(abs, arrows.values())))
    ax.add_patch(
        Circle((0, 0), abs(next(iter(arrows.values()))), fill=False, ec=style.GREY, ls=":")
    )
    for (name, z), colour in zip(arrows.items(), cycle(style.SERIES)):
        _arrow(ax, z, name, colour, gap=1.25)
    ax.set_title(title, loc="center")
    return figure


@styled()
def turning_pair(distances: Any, scores: Any) -> LiveFigure:
    figure, (plane, curve) = new_figure(
        "q and k on the complex plane, and their score", columns=2, height=4.2,
        left=0.07, right=0.98, top=0.9, bottom=0.14, wspace=0.25, width_ratios=[1, 1.35],
    )  # fmt: skip
    _plane(plane, 1.35)
    plane.add_patch(Circle((0, 0), 1, fill=False, ec=style.PALE))
    plane.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    curve.plot(as_array(distances), as_array(scores), color=style.GREY, lw=1.5)
    curve.set(xlabel="distance m − n", ylabel="score q · k", ylim=(-1.1, 1.1))
    curve.set(xlim=(float(distances[0]), float(distances[-1])), yticks=[-1, -0.5, 0, 0.5, 1])
    curve.grid()

    def paint(q: complex, k: complex, m: int, n: int) -> None:
        start, gap = np.angle(k, deg=True), np.angle(q / k, deg=True)
        plane.add_patch(Wedge((0, 0), 0.4, *sorted([start, start + gap]), color=style.PALE))
        _arrow(plane, q, "q", style.Q)
        _arrow(plane, k, "k", style.K)
        score = (q * k.conjugate()).real
        curve.plot(m - n, score, "o", color=style.BAD, ms=11, label="score", clip_on=False)
        heading(plane, f"q at {m}, k at {n}: {abs(gap):.0f}° apart")
        heading(curve, f"distance {m - n}, score {score:.3f}")

    return LiveFigure(figure, paint)


@styled()
def clocks(count: int) -> LiveFigure:
    figure, ax = new_figure(
        "one clock for each pair of channels", height=2.5, left=0.01, right=0.99, top=0.84, bottom=0
    )
    ax.set(xlim=(-0.5, count - 0.5), ylim=(-1.1, 0.65), aspect="equal")
    ax.axis("off")
    for pair in range(count):
        ax.add_patch(Circle((pair, 0), 0.43, fill=False, ec=style.GREY))
        write(ax, pair, -0.62, f"pair {pair}", ha="center")

    def paint(position: int, angles: Any) -> None:
        for pair, angle in enumerate(as_array(angles)):
            ax.add_patch(Wedge((pair, 0), 0.42, 0, np.degrees(angle) % 360, color=style.PALE))
            tip = pair + 0.42 * np.cos(angle), 0.42 * np.sin(angle)
            ax.plot([pair, tip[0]], [0, tip[1]], color=style.MAIN, lw=3, label="hand")
            write(ax, pair, -0.86, f"{angle / (2 * np.pi):.2f} turns", ha="center", size=11)
        heading(ax, f" Position {position}")

    return LiveFigure(figure, paint)


@styled()
def score_map(length: int) -> LiveFigure:
    figure, (grid, rows) = new_figure(
        "scores for every query and key position", columns=2, height=4.2,
        left=0.08, right=0.98, top=0.9, bottom=0.14, wspace=0.25, width_ratios=[1, 1.3],
    )  # fmt: skip
    edges = (-0.5, length - 0.5)
    grid.set(xlim=edges, ylim=edges[::-1], xlabel="key position n", ylabel="query position m")
    rows.set(xlim=edges, ylim=(-1.1, 1.1), xlabel="key position n", ylabel="score (scaled to ±1)")
    rows.set_yticks([-1, -0.5, 0, 0.5, 1])
    rows.grid()

    def paint(scores: Any, query: int) -> None:
        scores = as_array(scores)
        grid.imshow(scores, aspect="auto", cmap=style.AMOUNT, interpolation="nearest")
        grid.axhline(query, color=style.BAD, lw=2)
        rows.plot(scores[query], color=style.BAD, label="row")
        rows.axvline(query, color=style.GREY, lw=1)
        heading(grid, "Darker is a higher score")
        heading(rows, f"One row: the query at position {query}")

    return LiveFigure(figure, paint)


@styled()
def wavelengths(pairs: int) -> LiveFigure:
    figure, ax = new_figure(
        "each pair's wavelength against the context", height=4,
        left=0.09, right=0.98, top=0.9, bottom=0.15,
    )  # fmt: skip
    ax.set(yscale="log", xlim=(-1, pairs), ylim=(3, 1e8))
    ax.set(xlabel="pair i", ylabel="wavelength: tokens per turn")
    ax.grid()

    def paint(lengths: Any, unscaled: Any, context: int) -> None:
        lengths, index = as_array(lengths), np.arange(pairs)
        slow = lengths > context
        ax.plot(as_array(unscaled), color=style.GREY, lw=1)
        ax.plot(index[~slow], lengths[~slow], "o", color=style.MAIN, ms=6, label="complete")
        ax.plot(index[slow], lengths[slow], "^", color=style.BAD, ms=7, label="incomplete")
        ax.axhline(context, color=style.INK, lw=1.2, ls="--")
        write(ax, 0, context * 1.25, f"{context:,} tokens", va="bottom")
        heading(ax, f"{slow.sum()} of {pairs} pairs (▲) never finish a turn in {context:,} tokens")

    return LiveFigure(figure, paint)
