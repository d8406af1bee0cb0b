"""Explorers for chapter 6."""

from functools import lru_cache

import ipywidgets as widgets
import torch
from torch import Tensor, nn

from llama_edu import lab
from llama_edu.course.chapter import Chapter
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import block
from llama_edu.errors import LlamaEduError
from llama_edu.inference.text import complete
from llama_edu.parts.replacing import replacing

SUBLAYERS = {"none": [], "blocks": ["attention", "ffn"], "attention": ["attention"], "ffn": ["ffn"]}
_LABELS = {
    "none": "nothing",
    "blocks": "whole blocks",
    "attention": "attention only",
    "ffn": "FFN only",
}


class _AddsNothing(nn.Module):
    def forward(self, x: Tensor, *_: object, **__: object) -> Tensor:
        return torch.zeros_like(x)


def additions(chapter: Chapter, text: str) -> Explorer:
    model, n_layers = chapter.model, chapter.model.args.n_layers
    live = block.additions(n_layers)

    @lru_cache(maxsize=1)
    def sizes(ids: tuple[int, ...]) -> Tensor:
        """[layers, 3, seq]: attention, the FFN and the stream, in the order computed."""
        seen = lab.trace(
            model, torch.tensor([ids]), "layers.*.attention", "layers.*.ffn", "layers.*"
        )
        del seen["logits"]
        return torch.cat(list(seen.values())).square().mean(-1).sqrt().view(n_layers, 3, -1)

    def update(text: str, token: int) -> str:
        ids, note = controls.read_text(chapter, text)
        token = controls.up_to(settings["token"], len(ids) - 1)
        attention, ffn, stream = sizes(tuple(ids))[:, :, token].T
        live(chapter.pieces(ids)[token], token, stream, attention, ffn)
        return note

    settings = {"text": controls.text(text), "token": controls.slider("token", 5, 0, 5)}
    return Explorer(live, update, settings, reruns_model=["text"])


def layers_off(chapter: Chapter, text: str) -> Explorer:
    model, n_layers = chapter.model, chapter.model.args.n_layers
    live = block.switched_off(n_layers)

    def predict(ids: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        tokens = torch.tensor([ids], device=model.device)
        probs = model(tokens)[0, :-1].softmax(-1)
        return probs.argmax(-1), probs.gather(-1, tokens[0, 1:, None])[:, 0]

    predict_intact = lru_cache(maxsize=1)(predict)

    def update(text: str, layers: tuple[int, int], what: str, write: bool, first: int) -> str:
        ids, note = controls.read_text(chapter, text)
        if len(ids) < 2:
            raise LlamaEduError("Type at least two tokens: one to read, and one to predict.")
        _, intact = predict_intact(tuple(ids))
        is_on = {"attention": [True] * n_layers, "ffn": [True] * n_layers}
        with replacing(model) as replace:
            for layer in range(layers[0], layers[1] + 1):
                for sublayer in SUBLAYERS[what]:
                    replace(f"layers.{layer}.{sublayer}", _AddsNothing())
                    is_on[sublayer][layer] = False
            guesses, probs = predict(tuple(ids))
            if write:
                prompt = chapter.tokenizer.decode(ids)
                note += f" It goes on: {complete(model, chapter.tokenizer, prompt, 16)!r}"
        first = controls.up_to(settings["first"], len(probs) - controls.PAGE)
        shown = slice(first, first + controls.PAGE)
        live(
            [*is_on.values()],
            chapter.pieces(ids[1:]),
            chapter.pieces(guesses),
            probs,
            intact,
            shown,
        )
        return note

    middle = (n_layers // 2, min(n_layers // 2 + 2, n_layers - 1))
    settings = {
        "text": controls.text(text),
        "layers": widgets.IntRangeSlider(
            value=middle, min=0, max=n_layers - 1, **controls.look("in layers")
        ),
        "what": controls.menu("switch off", _LABELS, "blocks"),
        "write": controls.tick("continue the text too (slower)"),
        "first": controls.slider("show from token", 0, 0, 0),
    }
    return Explorer(live, update, settings, reruns_model=list(settings))
