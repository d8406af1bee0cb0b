"""Explorers for chapter 14."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import torch

from llama_edu import lab
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import tuning
from llama_edu.errors import LlamaEduError
from llama_edu.inference.chat import chat
from llama_edu.training.examples import as_examples

MAX_CHARACTERS, MAX_TURNS, ROWS = 160, 6, 5
_BAR = r"(?<!<)\|(?!>)"  # between turns, and not within a marker such as <|im_end|>
STRENGTHS = [n / 4 for n in range(9)]


def _read(typed: str) -> tuple[str, str]:
    if not typed.strip():
        raise LlamaEduError("Type some text, then press Enter.")
    note = f"Only the first {MAX_CHARACTERS} characters are used."
    return typed.strip()[:MAX_CHARACTERS], note if len(typed) > MAX_CHARACTERS else ""


def loss_mask(talker: Chapter, text: str) -> Explorer:
    """The turns of `text` are separated by |."""
    live = tuning.loss_mask()

    def update(text: str, system: bool) -> str:
        text, note = _read(text)
        turns = [turn.strip() for turn in re.split(_BAR, text, maxsplit=MAX_TURNS - 1)]
        if len(turns) % 2:
            turns.append("Yes.")
            note += " Your last turn is the user's, so a reply has been added."
        messages = [{"role": "system", "content": "Be brief."}] if system else []
        roles = cycle(["user", "assistant"])
        messages += [{"role": next(roles), "content": turn} for turn in turns]
        example = as_examples(talker.tokenizer, messages)[-1]
        live(talker.pieces(example.tokens), example.mask.tolist())
        return note

    settings = {"text": controls.text(text), "system": controls.tick("a system message of our own")}
    return Explorer(live, update, settings)


@contextmanager
def _turned_up(model: Any, strength: float) -> Iterator[None]:
    scales = {layer: layer.scale for layer in model.modules() if hasattr(layer, "scale")}
    try:
        for layer, scale in scales.items():
            layer.scale = strength * scale
        yield
    finally:
        for layer, scale in scales.items():
            layer.scale = scale


def adapter_strength(talker: Chapter, tuned: Any, text: str) -> Explorer:
    """Each adapted layer of `tuned` has a `scale`, which the strength multiplies."""
    perplexities = []
    for strength in STRENGTHS:
        with _turned_up(tuned, strength):
            perplexities.append(lab.perplexity(tuned, talker.passage))
    live = tuning.adapter_strength(STRENGTHS, perplexities, ROWS)

    def update(text: str, strength: float, write: bool) -> str:
        text, note = _read(text)
        messages = [{"role": "user", "content": text}]
        prompt = torch.tensor([talker.tokenizer.encode_chat(messages)])
        with _turned_up(tuned, strength):
            probs, best = tuned.unembed(tuned.run_layers(prompt)[0, -1]).softmax(-1).topk(ROWS)
            if write:
                note += f" It replies: {chat(tuned, talker.tokenizer, messages, 12)!r}"
        live(STRENGTHS.index(strength), talker.pieces(best), probs)
        return note

    settings = {
        "text": controls.text(text),
        "strength": controls.steps("strength", 1.0, STRENGTHS, "{:g}"),
        "write": controls.tick("write the reply too (slower)"),
    }
    return Explorer(live, update, settings, reruns_model=list(settings))
