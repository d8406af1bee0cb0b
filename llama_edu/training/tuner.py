"""The training loop, on the assistant's tokens (chapter 14)."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from llama_edu.checkpoints.chat_template import Messages
from llama_edu.checkpoints.tokenizer import Tokenizer
from llama_edu.training.examples import Example, Examples, as_batch, as_examples
from llama_edu.training.loop import Recipe, Trainer
from llama_edu.training.recompute import recomputing

TUNING = Recipe(
    steps=40, batch_size=4, seq_len=1024, learning_rate=5e-4, weight_decay=0.0, evaluate_every=10
)
KEPT_TOKENS = 512  # a batch with more than this recomputes its activations, to save memory
PASS_TOKENS = 1024  # and its rows go through the model this many tokens at a time


def answer_losses(model: Any, batch: Example) -> Tensor:
    """The surprise at each of the assistant's tokens, in one row. No others get logits at all."""

    def losses(stream: Tensor, answers: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model.unembed(stream), answers, reduction="none")

    tokens, counts = batch.tokens.to(model.device), batch.mask[:, 1:].to(model.device)
    is_large = tokens.numel() > KEPT_TOKENS and torch.is_grad_enabled()
    groups = tokens[:, :-1].split(max(1, PASS_TOKENS // tokens.shape[1]))
    with recomputing(model) if is_large else nullcontext():
        stream = torch.cat([model.run_layers(rows) for rows in groups])[counts]
    parts = zip(stream.split(KEPT_TOKENS), tokens[:, 1:][counts].split(KEPT_TOKENS), strict=True)
    if is_large:
        return torch.cat([checkpoint(losses, *part, use_reentrant=False) for part in parts])
    return torch.cat([losses(*part) for part in parts])


class Tuner(Trainer):
    """Trains whichever of the model's parameters are not frozen."""

    corpus: Any  # Examples

    def __init__(self, model: nn.Module, examples: Examples, recipe: Recipe) -> None:
        super().__init__(model, examples, recipe)  # type: ignore[arg-type]

    @classmethod
    def on(
        cls,
        model: nn.Module,
        tokenizer: Tokenizer,
        train: Sequence[Messages],
        held_out: Sequence[Messages],
        recipe: Recipe,
    ) -> "Tuner":
        """From conversations, with the held-out loss before any step already measured."""
        both = (
            [e for talk in talks for e in as_examples(tokenizer, talk)]
            for talks in (train, held_out)
        )
        tuner = cls(model, Examples(tokenizer, *both), recipe)
        tuner.held_out[0] = tuner.evaluate()
        return tuner

    def loss(self, step: int) -> Tensor:
        batch = self.corpus.batch(step, self.recipe.batch_size, self.recipe.seed)
        return answer_losses(self.model, batch).mean()

    @torch.no_grad()
    def evaluate(self) -> float:
        examples, size = (
            sorted(self.corpus.held_out, key=lambda e: len(e.tokens)),
            self.recipe.batch_size,
        )
        batches = (as_batch(examples[at : at + size]) for at in range(0, len(examples), size))
        return float(torch.cat([answer_losses(self.model, batch) for batch in batches]).mean())
