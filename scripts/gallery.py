"""Every explorer with some input, for the tests and benchmarks that drive them all."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ipywidgets as widgets
import torch

from llama_edu.checkpoints.presets import PRESETS
from llama_edu.checkpoints.tokenizer import load_tokenizer
from llama_edu.course import explorers
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.parts.lora import adapted_layers, add_adapter
from llama_edu.parts.replacing import frozen_copy
from llama_edu.successors import Experts
from llama_edu.training import build

TEXT = "The dog saw two cats, and two cats saw the dog. Then the cats saw a llama, and ran."
_PLAIN = """shift_and_scale epsilon_and_dtype turning_pair clocks score_map wavelengths wiring
    gate_surface width_rule ModelDesigner does_it_fit cache_steps schedule trials rank_slices
    cost_of_talking expert_designer cache_growth speed_up batch_timeline""".split()
_ON_A_TEXT = "next_token forming_prediction attention_heads neurons additions layers_off sampling"


def _maker(name: str, arguments: Callable[[Any], tuple[Any, ...]]) -> Callable[[Chapter], Explorer]:
    return lambda chapter: getattr(explorers, name)(*arguments(chapter))


def _merges(chapter: Chapter) -> tuple[Any, ...]:
    return chapter.tokenizer.byte_pairs()[0] or load_tokenizer("tiny").byte_pairs()[0], TEXT


def _talker(chapter: Chapter) -> Chapter:
    return replace(chapter, tokenizer=chapter.tokenizer.with_plain_template())


def _adapted(chapter: Chapter) -> Any:
    model = frozen_copy(chapter.model)
    add_adapter(model, 2, 2.0, seed=0)
    for _, layer in adapted_layers(model):
        layer.b.data += 0.02
    return model


def mixtures() -> dict[str, Any]:
    return {f"seed {n}": build(seed=n, ffn=Experts(count=8, top_k=2, width=8)) for n in (0, 1)}


def _spectra(chapter: Chapter) -> tuple[Any, ...]:
    keys = torch.stack([w for name, w in chapter.model.named_parameters() if "k_proj.w" in name])
    return torch.linalg.svdvals(keys.cpu()), {4: 900.0, 8: 40.0, keys.shape[1]: 18.0}


GALLERY = {
    **{name: _maker(name, lambda chapter: ()) for name in _PLAIN},
    **{name: _maker(name, lambda chapter: (chapter, TEXT)) for name in _ON_A_TEXT.split()},
    "find_the_bug": _maker("find_the_bug", lambda chapter: (chapter,)),
    "roofline": _maker("roofline", lambda chapter: (PRESETS["SmolLM2-135M"], 40e9, 200e9)),
    "rounding": _maker("rounding", lambda chapter: (chapter.model.layers[0].ffn.up.weight,)),
    "merge_steps": _maker("merge_steps", _merges),
    "vocabulary_sizes": _maker("vocabulary_sizes", _merges),
    "loss_mask": _maker("loss_mask", lambda chapter: (_talker(chapter), "Hi | Hello")),
    "adapter_strength": _maker("adapter_strength", lambda c: (_talker(c), _adapted(c), "Hi")),
    "expert_choices": _maker(
        "expert_choices", lambda _: (mixtures(), load_tokenizer("tiny"), TEXT)
    ),
    "latent_rank": _maker("latent_rank", _spectra),
}


def extremes(control: Any) -> list[Any]:
    """A slider's two ends, and every option of a menu."""
    if isinstance(control, widgets.Text):
        return ["Hello there", "many words " * 100]
    if isinstance(control, widgets.Checkbox):
        return [False, True]
    if isinstance(control, widgets.IntRangeSlider):
        return [(control.min, control.min), (control.min, control.max)]
    if isinstance(control, widgets.SelectionSlider):
        return [control.options[0][1], control.options[-1][1]]
    return (
        [id for _, id in control.options]
        if isinstance(control, widgets.Dropdown)
        else [control.min, control.max]
    )
