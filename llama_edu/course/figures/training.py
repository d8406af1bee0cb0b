"""Live figures for chapter 10."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from llama_edu.course.figures import style
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import as_array, heading, new_figure, styled, write


@styled()
def loss_curve(steps: int, first_loss: float, baseline: float | None) -> LiveFigure:
    figure, ax = new_figure("the loss while training", left=0.08, right=0.98, top=0.89, bottom=0.16)
    ax.set(
        xlim=(0, steps), ylim=((baseline or 0) / 2, first_loss + 0.3), xlabel="step", ylabel="loss"
    )
    ax.locator_params("x", integer=True)
    if baseline is not None:
        ax.axhline(baseline, color=style.INK, ls=":", lw=1.4, label="bigram baseline")
    ax.plot([], color=style.SKY, label="each training batch")
    ax.plot([], "o-", color=style.BAD, label="held-out text")
    ax.legend(loc="upper right")
    ax.grid()

    def paint(losses: Sequence[float], held_out: Mapping[int, float]) -> None:
        ax.plot(range(1, len(losses) + 1), losses, color=style.SKY, lw=1, label="losses")
        ax.plot(list(held_out), list(held_out.values()), "o-", color=style.BAD, ms=5)
        latest = f": held-out loss {held_out[max(held_out)]:.2f}" if held_out else ""
        heading(ax, f"Step {len(losses)}{latest}")

    return LiveFigure(figure, paint)


@styled()
def trials(
    steps: Sequence[int], curves: Mapping[str, Any], labels: Mapping[str, str]
) -> LiveFigure:
    """Each design's held-out losses, [seeds, steps]."""
    figure, (race, dots) = new_figure(
        "two designs' loss curves, and every design's seeds", columns=2, height=4.4,
        left=0.08, right=0.98, top=0.91, bottom=0.14, wspace=0.62, width_ratios=[1.15, 1],
    )  # fmt: skip
    losses = {name: as_array(runs) for name, runs in curves.items()}
    every = np.stack(list(losses.values()))
    race.set(xlim=(0, steps[-1] * 1.02), ylim=(every.min() - 0.1, every[..., 1:].max() + 0.5))
    race.set(xlabel="step", ylabel="held-out loss")
    race.grid()
    dots.set_xscale("symlog", linthresh=0.1)
    dots.set_xticks([-0.1, 0, 0.1, 1], ["−0.1", "0", "+0.1", "+1"])
    dots.set(
        ylim=(len(losses) - 0.4, -0.6), xlim=(-0.3, 4), xlabel="loss above Llama's (log beyond 0.1)"
    )
    dots.set_yticks(range(len(losses)), [labels[name] for name in losses])
    dots.axvline(0, color=style.GREY, lw=1)
    dots.grid(axis="y")

    def paint(first: str, second: str, index: int) -> None:
        colours = {first: style.MAIN, second: style.BAD}
        for row, ((name, colour), dash) in enumerate(
            zip(colours.items(), ("-", "--"), strict=False)
        ):
            runs = losses[name]
            race.fill_between(steps, runs.min(0), runs.max(0), color=colour, alpha=0.25, lw=0)
            race.plot(steps, runs.mean(0), dash, color=colour, lw=1.6, label=name)
            text = f"{labels[name]}: {runs[:, index].min():.2f} to {runs[:, index].max():.2f}"
            write(
                race,
                0.98,
                0.94 - 0.08 * row,
                text,
                color=colour,
                ha="right",
                transform=race.transAxes,
            )
        race.axvline(steps[index], color=style.GREY, lw=1, ymax=0.8)
        gaps = every[..., index] - losses["llama"][:, index].mean()
        shades = [colours.get(name, style.GREY) for name in losses for _ in gaps[0]]
        rows = np.arange(len(gaps)).repeat(gaps.shape[1])
        dots.scatter(
            gaps.ravel(),
            rows,
            c=shades,
            s=55,
            alpha=0.8,
            label="seeds",
            clip_on=False,
        )
        heading(race, "Mean, and range over seeds")
        heading(dots, f"Each seed, at step {steps[index]}")

    return LiveFigure(figure, paint)


@styled()
def schedule() -> LiveFigure:
    figure, ax = new_figure(
        "the learning rate over a run", height=3.2, left=0.1, right=0.98, top=0.87, bottom=0.19
    )
    ax.set(xlim=(0, 600), ylim=(0, 0.0105), xlabel="step", ylabel="learning rate")
    ax.grid()

    def paint(rates: Sequence[float]) -> None:
        peak = int(np.argmax(rates))
        ax.axvspan(0, peak, color=style.SKY, alpha=0.25, lw=0)
        ax.plot(rates, color=style.MAIN, label="rate")
        heading(
            ax, f"The first step moves each weight by about {rates[0]:.2g}; weights start near 0.02"
        )

    return LiveFigure(figure, paint)
