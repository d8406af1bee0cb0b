"""Explorers for chapter 4."""

from functools import lru_cache

import torch
from torch import Tensor

from llama_edu import lab
from llama_edu.accounting.memory import kv_cache_bytes
from llama_edu.checkpoints.presets import PRESETS
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import attention
from llama_edu.model.attention import repeat_kv

MAX_PANELS = 3


def wiring() -> Explorer:
    live, mha = attention.wiring(), PRESETS["Llama-2-7B"]

    def update(kv_heads: int, context: int) -> None:
        numbers = torch.arange(kv_heads).view(1, 1, -1, 1)
        reads = repeat_kv(numbers, mha.n_heads // kv_heads).flatten().tolist()
        sizes = [kv_cache_bytes(args, context) for args in (mha.replace(n_kv_heads=kv_heads), mha)]
        live(reads, *sizes, f"32 layers, heads of 128, float16, {context:,} tokens")

    sliders = {
        "kv_heads": controls.steps("KV heads", 8, [1, 2, 4, 8, 16, 32]),
        "context": controls.steps("context", 4096, [2**p for p in range(9, 18)]),
    }
    return Explorer(live, update, sliders)


def attention_heads(chapter: Chapter, text: str, layer: int = 0, head: int = 0) -> Explorer:
    model, args = chapter.model, chapter.model.args
    group = args.n_heads // args.n_kv_heads
    panels = min(group, MAX_PANELS)
    live = attention.group_of_heads(panels)

    @lru_cache(maxsize=1)
    def weights(ids: tuple[int, ...]) -> list[Tensor]:
        record = lab.trace(model, torch.tensor([ids]), "layers.*.attention.attend.softmax")
        return [tensor[0] for name, tensor in record.items() if name != "logits"]

    def update(text: str, layer: int, head: int, query: int) -> str:
        ids, note = controls.read_text(chapter, text)
        kv_head = head // group
        first = min(head, (kv_head + 1) * group - panels)  # the panels stay within the group
        shown = {h: weights(tuple(ids))[layer][h] for h in range(first, first + panels)}
        title = f"Layer {layer}: the readers of KV head {kv_head}"
        query = controls.up_to(settings["query"], len(ids) - 1)
        live(chapter.pieces(ids), shown, title, head, query, labelled=len(ids) <= controls.PAGE)
        return note

    settings = {
        "text": controls.text(text),
        "layer": controls.slider("layer", min(layer, args.n_layers - 1), 0, args.n_layers - 1),
        "head": controls.slider("query head", min(head, args.n_heads - 1), 0, args.n_heads - 1),
        "query": controls.slider("query token", 9, 0, 9),
    }
    return Explorer(live, update, settings, reruns_model=["text"])
