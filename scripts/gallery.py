"""Every explorer with some input, for the tests and benchmarks that drive them all."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from llama_edu.checkpoints.presets import PRESETS
from llama_edu.course import explorers
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers.explorer import Explorer

TEXT = "The dog saw two cats, and two cats saw the dog. Then the cats saw a llama, and ran."
_PLAIN = """shift_and_scale epsilon_and_dtype turning_pair clocks score_map wavelengths wiring
    gate_surface width_rule ModelDesigner does_it_fit cache_steps schedule trials rank_slices
    cost_of_talking""".split()
_ON_A_TEXT = "next_token forming_prediction attention_heads neurons additions layers_off sampling"


def _maker(name: str, arguments: Callable[[Any], tuple[Any, ...]]) -> Callable[[Chapter], Explorer]:
    return lambda chapter: getattr(explorers, name)(*arguments(chapter))


GALLERY = {
    **{name: _maker(name, lambda chapter: ()) for name in _PLAIN},
    **{name: _maker(name, lambda chapter: (chapter, TEXT)) for name in _ON_A_TEXT.split()},
    "find_the_bug": _maker("find_the_bug", lambda chapter: (chapter,)),
    "roofline": _maker("roofline", lambda chapter: (PRESETS["SmolLM2-135M"], 40e9, 200e9)),
    "rounding": _maker("rounding", lambda chapter: (chapter.model.layers[0].ffn.up.weight,)),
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
