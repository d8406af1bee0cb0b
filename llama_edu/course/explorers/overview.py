"""Explorers for chapter 1."""

from functools import lru_cache

import torch
from torch import Tensor

from llama_edu import lab
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import overview


def next_token(chapter: Chapter, text: str) -> Explorer:
    live, model = overview.next_token(rows=7), chapter.model

    def update(text: str) -> str:
        ids, note = controls.read_text(chapter, text, keep_end=True)
        logits = model.unembed(model.run_layers(torch.tensor([ids]))[0, -1])
        probs, best = logits.softmax(-1).topk(7)
        live(chapter.pieces(ids), ids, chapter.pieces(best), probs)
        return note

    return Explorer(live, update, {"text": controls.text(text)}, reruns_model=["text"])


def forming_prediction(chapter: Chapter, text: str) -> Explorer:
    model, n_layers = chapter.model, chapter.model.args.n_layers
    live = overview.forming_prediction(n_layers, rows=6)

    @lru_cache(maxsize=1)
    def read_out(ids: tuple[int, ...]) -> Tensor:
        return model.unembed(lab.residual_stream(model, torch.tensor([ids]))[:, 0, -1]).softmax(-1)

    def update(text: str, depth: int) -> str:
        ids, note = controls.read_text(chapter, text, keep_end=True)
        by_depth = read_out(tuple(ids))  # [layers + 1, vocab]
        winner = int(by_depth[-1].argmax())
        probs, best = by_depth[depth].topk(6)
        live(
            chapter.tokenizer.piece(winner), by_depth[:, winner], depth, chapter.pieces(best), probs
        )
        return note

    depth = controls.slider("blocks passed", round(0.9 * n_layers), 0, n_layers)
    return Explorer(
        live, update, {"text": controls.text(text), "depth": depth}, reruns_model=["text"]
    )
