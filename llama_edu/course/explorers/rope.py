"""Explorers for chapter 3."""

import cmath
import math

import torch
from torch import Tensor

from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import rope
from llama_edu.model.rope import RopeScaling, precompute_freqs_cis, rotate

BASES = [100, 1_000, 10_000, 100_000, 500_000, 1_000_000]
SCALINGS = {
    "none": None,
    "linear": RopeScaling(kind="linear", factor=8),
    "llama3": RopeScaling(kind="llama3", factor=8),
}
_SCALING_LABELS = {"none": "none", "linear": "linear, factor 8", "llama3": "Llama 3, factor 8"}
_CONTENT_LABELS = {
    "equal": "one q, and k equal to it",
    "unrelated": "one q, one unrelated k",
    "varied": "new q and k at each position",
}


def _frequencies(head_dim: int, base: float) -> Tensor:
    return precompute_freqs_cis(head_dim, 2, base)[1].angle()  # the turn from position 0 to 1


def turning_pair() -> Explorer:
    q, k, frequency, last = cmath.rect(1, 0.6), cmath.rect(0.9, 0.1), 0.3, 20
    distances = torch.linspace(-last, last, 201)
    live = rope.turning_pair(distances, 0.9 * torch.cos(0.5 + frequency * distances))

    def update(m: int, n: int, both: int) -> None:
        m, n = m + both, n + both
        live(q * cmath.rect(1, m * frequency), k * cmath.rect(1, n * frequency), m, n)

    sliders = {
        "m": controls.slider("q's position m", 5, 0, last),
        "n": controls.slider("k's position n", 2, 0, last),
        "both": controls.slider("move both by", 0, 0, 100),
    }
    return Explorer(live, update, sliders)


def clocks() -> Explorer:
    live = rope.clocks(8)

    def update(position: int, base: int) -> None:
        live(position, position * _frequencies(16, base))

    position = controls.slider("position", 12, 0, 500)
    settings = {"position": position, "base": controls.steps("base", 10_000, BASES)}
    return Explorer(live, update, settings, extras=[controls.player(position)])


def score_map() -> Explorer:
    length, head_dim = 64, 64
    live = rope.score_map(length)
    a, b = torch.randn(2, 1, length, 1, head_dim, generator=torch.Generator().manual_seed(0))
    one, other = a[:, :1].expand_as(a), b[:, :1].expand_as(b)
    contents = {"equal": (one, one), "unrelated": (one, other), "varied": (a, b)}

    def update(content: str, base: int, query: int) -> None:
        table = precompute_freqs_cis(head_dim, length, base)
        q, k = (rotate(x, table)[0, :, 0] for x in contents[content])
        scores = q @ k.T
        live(scores / scores.abs().max(), query)

    settings = {
        "content": controls.menu("content", _CONTENT_LABELS),
        "base": controls.steps("base", 10_000, BASES),
        "query": controls.slider("row m", 40, 0, length - 1),
    }
    return Explorer(live, update, settings)


def wavelengths() -> Explorer:
    live = rope.wavelengths(pairs=64)

    def update(base: int, context: int, scaling: str) -> None:
        plain, rule = _frequencies(128, base), SCALINGS[scaling]
        live(math.tau / (rule.apply(plain) if rule else plain), math.tau / plain, context)

    settings = {
        "base": controls.steps("base", 10_000, BASES),
        "context": controls.steps("context", 4096, [2**p for p in range(8, 18)]),
        "scaling": controls.menu("scaling", _SCALING_LABELS),
    }
    return Explorer(live, update, settings)
