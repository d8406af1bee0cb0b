"""Explorers for chapter 8."""

from functools import lru_cache

import torch
from torch import Tensor

from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import generation
from llama_edu.inference.sampling import Sampler
from llama_edu.model.attention import attention_mask

WORDS = "Once upon a time there was a llama who sang".split()
ROWS = 8


def cache_steps() -> Explorer:
    live = generation.cache_steps(WORDS)

    def update(cached: int, new: int, window: int) -> str:
        total = min(cached + new, len(WORDS))
        q, k = torch.empty(1, total - cached), torch.empty(1, total)
        live(attention_mask(q, k, None, window or None))
        return "The text ends here." if cached + new > total else ""

    settings = {
        "cached": controls.slider("already cached", 4, 0, len(WORDS) - 1),
        "new": controls.slider("new tokens", 3, 1, len(WORDS)),
        "window": controls.menu("window", {0: "none"} | {n: str(n) for n in (6, 4, 2, 1)}),
    }
    return Explorer(live, update, settings)


def sampling(chapter: Chapter, text: str) -> Explorer:
    live, model = generation.reshaped_distribution(ROWS), chapter.model

    @lru_cache(maxsize=1)
    def ranked(ids: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        logits = model.unembed(model.run_layers(torch.tensor([ids]))[0, -1])
        return logits.sort(descending=True)

    def update(text: str, temperature: float, top_k: int, top_p: float) -> str:
        ids, note = controls.read_text(chapter, text, keep_end=True)
        logits, order = ranked(tuple(ids))
        probs, _ = Sampler(
            temperature=temperature, top_k=top_k or None, top_p=min(top_p, 1)
        ).candidates(logits)
        shown = torch.nn.functional.pad(probs, (0, ROWS))[:ROWS]
        live(chapter.pieces(order[:ROWS]), logits.softmax(-1)[:ROWS], shown, int((probs > 0).sum()))
        return note

    settings = {
        "text": controls.text(text),
        "temperature": controls.slider("temperature", 0.7, 0.0, 2.0, 0.1),
        "top_p": controls.slider("top-p", 1.0, 0.05, 1.0, 0.05),
        "top_k": controls.menu("top-k", {0: "off"} | {n: str(n) for n in (50, 20, 5, 2, 1)}),
    }
    return Explorer(live, update, settings, reruns_model=["text"])
