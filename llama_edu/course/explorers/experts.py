"""Explorers for chapter 15."""

from collections.abc import Mapping

import torch

from llama_edu import lab
from llama_edu.accounting.parameters import count_parameters
from llama_edu.checkpoints.presets import PRESETS
from llama_edu.checkpoints.tokenizer import Tokenizer
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import experts
from llama_edu.model.transformer import LlamaTransformer
from llama_edu.successors import Experts

TOKENS = 22  # fit side by side


def expert_choices(
    models: Mapping[str, LlamaTransformer], tokenizer: Tokenizer, text: str
) -> Explorer:
    """The models have the same args, with experts in every layer."""
    first = next(iter(models.values()))
    reader, count = Chapter("", first, tokenizer), first.args.ffn.count
    live = experts.choices(count)

    def update(text: str, layer: int, model: str) -> str:
        ids, router = controls.read_text(reader, text)[0], f"layers.{layer}.ffn.router"
        seen = lab.trace(models[model], torch.tensor([ids[:TOKENS]]), router)
        chosen, weights = (seen[f"{router}.{part}"].cpu() for part in ("chosen", "weights"))
        gates = torch.zeros(len(chosen), count).scatter(1, chosen, weights)
        live(reader.pieces(ids[:TOKENS]), gates, layer)
        return f"Only the first {TOKENS} tokens are used." if len(ids) > TOKENS else ""

    settings = {
        "text": controls.text(text),
        "layer": controls.slider("layer", 2, 0, first.args.n_layers - 1),
        "model": controls.menu("model", controls.names(models)),
    }
    return Explorer(live, update, settings)


def expert_designer() -> Explorer:
    """Mistral 7B with experts for its FFNs. It starts as Mixtral."""
    dense = PRESETS["Mistral-7B"]
    live = experts.design(count_parameters(dense).total)

    def update(count: int, chosen: int, width: int, shared: bool) -> str:
        k = min(chosen, count)
        design = Experts(count=count, top_k=k, width=width, shared_width=width if shared else 0)
        size = count_parameters(dense.replace(ffn=design))
        live(count, k, size.total, size.active)
        return (
            f"A token can't choose {chosen} of {count}, so it takes them all." if k < chosen else ""
        )

    settings = {
        "count": controls.steps("experts", 8, [2**p for p in range(9)]),
        "chosen": controls.steps("chosen, k", 2, [1, 2, 4, 8, 16]),
        "width": controls.steps("expert's width", dense.ffn_dim, [896 * 2**p for p in range(5)]),
        "shared": controls.tick("a shared expert too"),
    }
    return Explorer(live, update, settings)
