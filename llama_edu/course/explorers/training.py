"""Explorers for chapter 10, and its live loss curve."""

import math
import time
from dataclasses import replace

import ipywidgets as widgets
from IPython.display import display

from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer, view_of
from llama_edu.course.figures import training
from llama_edu.course.figures.style import CourseFigure
from llama_edu.training import LABELS, LESSON, Trainer, trial_results


def schedule() -> Explorer:
    live = training.schedule()

    def update(peak: float, warmup: float) -> None:
        recipe = replace(LESSON, learning_rate=peak, warmup_share=warmup)
        live([recipe.rate_at(step) for step in range(recipe.steps)])

    sliders = {
        "peak": controls.steps("peak rate", LESSON.learning_rate, [1e-3, 2e-3, 5e-3, 1e-2]),
        "warmup": controls.slider("warm-up share", LESSON.warmup_share, 0.0, 0.5, 0.05),
    }
    return Explorer(live, update, sliders)


def trials() -> Explorer:
    stored = trial_results()
    curves = {name: variant["held_out"] for name, variant in stored["variants"].items()}
    live = training.trials(stored["steps"], curves, LABELS)

    def update(first: str, second: str, step: int) -> None:
        live(first, second, stored["steps"].index(step))

    settings = {
        "first": controls.menu("compare", LABELS, "llama"),
        "second": controls.menu("with", LABELS, "no_positions"),
        "step": controls.steps("at step", stored["steps"][-1], stored["steps"]),
    }
    return Explorer(live, update, settings)


class LiveLoss:
    """A watcher for Trainer.run: a progress bar, and a curve that grows twice a second."""

    def __init__(self, trainer: Trainer, baseline: float | None = None) -> None:
        steps, guessing = trainer.recipe.steps, math.log(trainer.corpus.tokenizer.vocab_size)
        first_loss = 1.3 * trainer.held_out[0] if 0 in trainer.held_out else guessing
        self._trainer, self._drawn_at = trainer, 0.0
        self._live = training.loss_curve(steps, first_loss, baseline)
        self.bar = widgets.IntProgress(max=steps, description="training")
        self.picture = widgets.Image(format="png", layout={"max_width": "100%"})
        self(trainer)
        view = view_of(widgets.VBox([self.bar, self.picture]))
        display(view | {"text/plain": "<A progress bar and a live curve>"}, raw=True)

    def __call__(self, trainer: Trainer) -> None:
        done = len(trainer.losses)
        if time.monotonic() - self._drawn_at > 0.5 or done == trainer.recipe.steps:
            self.figure()
            self.bar.value, self.picture.value = done, self._live.png()
            self._drawn_at = time.monotonic()

    def figure(self) -> CourseFigure:
        return self._live(self._trainer.losses, self._trainer.held_out)
