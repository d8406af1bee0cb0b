"""The chapters' live widgets: thin wrappers that feed a figure from some controls."""

from llama_edu.course.explorers.accounting import ModelDesigner, does_it_fit
from llama_edu.course.explorers.attention import attention_heads, wiring
from llama_edu.course.explorers.block import additions, layers_off
from llama_edu.course.explorers.experts import expert_choices, expert_designer
from llama_edu.course.explorers.feed_forward import gate_surface, neurons, width_rule
from llama_edu.course.explorers.generation import cache_steps, sampling
from llama_edu.course.explorers.long_context import cache_growth, latent_rank
from llama_edu.course.explorers.norm import epsilon_and_dtype, shift_and_scale
from llama_edu.course.explorers.overview import forming_prediction, next_token
from llama_edu.course.explorers.porting import SourceViewer, find_the_bug
from llama_edu.course.explorers.rope import clocks, score_map, turning_pair, wavelengths
from llama_edu.course.explorers.serving import batch_timeline, speed_up
from llama_edu.course.explorers.systems import cost_of_talking, rank_slices, roofline, rounding
from llama_edu.course.explorers.tokenizers import merge_steps, vocabulary_sizes
from llama_edu.course.explorers.training import LiveLoss, schedule, trials
from llama_edu.course.explorers.tuning import adapter_strength, loss_mask

__all__ = [
    "LiveLoss",
    "ModelDesigner",
    "SourceViewer",
    "adapter_strength",
    "additions",
    "attention_heads",
    "batch_timeline",
    "cache_growth",
    "cache_steps",
    "clocks",
    "cost_of_talking",
    "does_it_fit",
    "epsilon_and_dtype",
    "expert_choices",
    "expert_designer",
    "find_the_bug",
    "forming_prediction",
    "gate_surface",
    "latent_rank",
    "layers_off",
    "loss_mask",
    "merge_steps",
    "neurons",
    "next_token",
    "rank_slices",
    "roofline",
    "rounding",
    "sampling",
    "schedule",
    "score_map",
    "shift_and_scale",
    "speed_up",
    "trials",
    "turning_pair",
    "vocabulary_sizes",
    "wavelengths",
    "width_rule",
    "wiring",
]
