"""Gradient checkpointing: keep only each block's input, and redo the block when going backwards."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from llama_edu.parts.replacing import replacing


class Recomputed(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, *inputs: Any, **context: Any) -> Tensor:
        return checkpoint(self.block, *inputs, use_reentrant=False, **context)


@contextmanager
def recomputing(model: Any) -> Iterator[None]:
    with replacing(model) as replace:
        for index, block in enumerate(list(model.layers)):
            replace(f"layers.{index}", Recomputed(block))
        yield


def activation_bytes(model: nn.Module, forward: Callable[[], object]) -> int:
    """What autograd keeps from `forward()` for the backward pass, apart from the weights."""
    kept: dict[int, Tensor] = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        forward()
    for weight in model.parameters():
        kept.pop(weight.untyped_storage().data_ptr(), None)
    return sum(tensor.untyped_storage().nbytes() for tensor in kept.values())
