"""Training speed beside transformers' Llama, and memory against the size of the text."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import llama_edu as le
from benchmarks.measuring import MIB, in_a_fresh_process, interleaved, peak_memory, row, seconds
from llama_edu.checkpoints.sources import BUNDLED, BUNDLED_MODEL
from llama_edu.parts.fused_attention import fused_attention
from llama_edu.training import Recipe, Trainer, bundled_corpus, train_on_file
from llama_edu.training.data import STORIES


class _Theirs(nn.Module):
    def __init__(self) -> None:
        import transformers

        super().__init__()
        load: Any = transformers.AutoModelForCausalLM.from_pretrained
        self.model = load(BUNDLED / BUNDLED_MODEL, dtype=torch.float32).train()

    def forward(self, tokens: Tensor) -> Tensor:
        return self.model(tokens, use_cache=False).logits


def training() -> None:
    """Tokens a second at the bundled model's size, in one loop; then `train`'s peak memory."""
    corpus, recipe = bundled_corpus(), Recipe()
    plain, fused = (le.load_model(BUNDLED_MODEL, dtype=torch.float32) for _ in range(2))
    models = {"transformers": _Theirs().to(plain.device), "fused attention": fused, "plain": plain}
    with fused_attention(fused):
        steps = {name: Trainer(model, corpus, recipe).step for name, model in models.items()}
        took = interleaved({name: partial(seconds, step) for name, step in steps.items()}, 20)
    for name, step in took.items():
        rate = recipe.batch_size * recipe.seq_len / step
        row(name, f"{rate:,.0f} tokens/s", f"ratio {took['transformers'] / step:.2f}")
    for copies in (1, 10):
        peak, tokens = in_a_fresh_process(_training_on, copies)
        row(
            f"{copies} x the stories",
            f"peak {peak / MIB:.0f} MiB",
            f"tokens {tokens / MIB:.0f} MiB",
        )


def _training_on(copies: int) -> tuple[int, int]:
    with tempfile.TemporaryDirectory() as folder:
        with (text := Path(folder, "text.txt")).open("wb") as file:
            file.writelines([STORIES.read_bytes()] * copies)
        with peak_memory() as peak:
            corpus = train_on_file(text, Path(folder, "run"), steps=2).corpus
    return peak[0], corpus.train.nbytes + corpus.held_out.nbytes
