"""Explorers for chapter 5."""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor, nn

from llama_edu import lab
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import feed_forward
from llama_edu.model.args import ffn_width

GATES: dict[str, Callable[[Tensor], Tensor]] = {
    "SwiGLU": nn.functional.silu,
    "GEGLU": nn.functional.gelu,
    "ReGLU": nn.functional.relu,
    "GLU": torch.sigmoid,
}


def gate_surface() -> Explorer:
    values = torch.linspace(-4, 4, 81)
    live = feed_forward.gate_surface(values)

    def update(variant: str, up: float) -> None:
        opening = GATES[variant](values)
        live(variant, values[:, None] * opening, up, up * opening)

    settings = {
        "variant": controls.menu("variant", controls.names(GATES)),
        "up": controls.slider("up", 2.0, -2.5, 2.5, 0.25),
    }
    return Explorer(live, update, settings)


def width_rule() -> Explorer:
    live = feed_forward.width_rule()

    def update(dim: int, multiplier: float, multiple_of: int) -> None:
        multiplier = round(multiplier, 2)
        steps = {
            f"4 × {dim:,}": 4 * dim,
            "× 2/3": ffn_width(dim, 1),
            f"× {multiplier:g}": ffn_width(dim, 1, multiplier),
            f"up to a multiple of {multiple_of:,}": ffn_width(dim, multiple_of, multiplier),
        }
        live(steps, dim)

    sliders = {
        "dim": controls.slider("dim", 4096, 1024, 16384, 512),
        "multiplier": controls.slider("multiplier", 1.0, 0.5, 2.0, 0.1),
        "multiple_of": controls.steps("multiple_of", 256, [1, 64, 256, 1024, 4096]),
    }
    return Explorer(live, update, sliders)


def neurons(chapter: Chapter, text: str) -> Explorer:
    model, last = chapter.model, chapter.model.args.n_layers - 1
    live = feed_forward.neurons()

    @lru_cache(maxsize=1)
    def record(ids: tuple[int, ...]) -> dict[str, Tensor]:
        return lab.trace(model, torch.tensor([ids]), "layers.*.ffn.activation", "layers.*.ffn.up")

    def update(text: str, layer: int, first: int) -> str:
        ids, note = controls.read_text(chapter, text)
        seen, ffn = record(tuple(ids)), f"layers.{layer}.ffn"
        outputs = (seen[f"{ffn}.activation"] * seen[f"{ffn}.up"])[0]  # [seq, ffn_dim]
        first = controls.up_to(settings["first"], len(ids) - controls.PAGE)
        ids, outputs = ids[first : first + controls.PAGE], outputs[first : first + controls.PAGE]
        loudest = list(dict.fromkeys(outputs.abs().argmax(dim=-1).tolist()))
        title = f"Layer {layer}: each token's loudest neuron, out of {outputs.shape[1]:,}"
        live(chapter.pieces(ids), loudest, outputs[:, loudest], title)
        return note

    settings = {
        "text": controls.text(text),
        "layer": controls.slider("layer", 0, 0, last),
        "first": controls.slider("show from token", 0, 0, 0),
    }
    return Explorer(live, update, settings, reruns_model=["text"])
