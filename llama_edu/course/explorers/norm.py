"""Explorers for chapter 2."""

import torch
from torch import Tensor, nn

from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import norm
from llama_edu.model.norm import RMSNorm


def shift_and_scale() -> Explorer:
    start = torch.tensor([2.0, -1.0, 0.5, 3.0, -2.5, 1.0])
    live, rms_norm = norm.two_norms(len(start)), RMSNorm(len(start))

    def three_ways(x: Tensor) -> Tensor:
        return torch.stack([x, rms_norm(x), nn.functional.layer_norm(x, x.shape, eps=1e-6)])

    def update(scale: float, shift: float) -> None:
        live(
            three_ways(scale * start + shift),
            three_ways(start),
            f"{scale:.1f} · x {'−' if shift < 0 else '+'} {abs(shift):g}",
        )

    sliders = {
        "scale": controls.slider("scale", 2.0, 0.1, 3.0, 0.1),
        "shift": controls.slider("shift", 0.0, -5.0, 5.0, 0.25),
    }
    return Explorer(live, update, sliders)


def epsilon_and_dtype() -> Explorer:
    sizes = torch.logspace(-6, 4.5, 421)
    live = norm.working_range(sizes)

    def update(eps: float, dtype: str) -> None:
        x = sizes.to(getattr(torch, dtype))  # a vector of equal entries behaves as one entry does
        live(x / torch.sqrt(x * x + eps), eps, dtype)

    settings = {
        "eps": controls.steps("epsilon", 1e-6, [10.0**p for p in range(-10, 0)], "{:.0e}"),
        "dtype": controls.menu("computed in", controls.names(["float32", "float16", "bfloat16"])),
    }
    return Explorer(live, update, settings)
