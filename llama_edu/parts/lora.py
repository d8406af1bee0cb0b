"""LoRA: a frozen matrix, plus a trained product of two thin ones (chapter 14)."""

import copy
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from llama_edu.errors import require_int


class LoRALinear(nn.Module):
    """base(x) + scale * x A^T B^T, with A [rank, in] and B [out, rank]."""

    def __init__(self, base: nn.Linear, a: Tensor, b: Tensor, scale: float) -> None:
        super().__init__()
        self.base, self.scale = base, scale
        self.a, self.b = (nn.Parameter(t.to(base.weight.device, torch.float32)) for t in (a, b))

    def forward(self, x: Tensor) -> Tensor:
        narrow = self.scale * nn.functional.linear(x.to(self.a.dtype), self.a)
        return self.base(x) + nn.functional.linear(narrow, self.b).to(x.dtype)

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        """One ordinary layer that does the same. The base is left as it is."""
        layer, weight = copy.deepcopy(self.base), self.base.weight
        layer.weight.copy_(weight.float() + self.scale * self.b @ self.a)
        return layer


def add_adapter(model: nn.Module, rank: int, scale: float, seed: int) -> None:
    """Freeze the model, and adapt each linear layer of its blocks. B starts at zero."""
    require_int("rank", rank)
    model.requires_grad_(False)
    generator = torch.Generator().manual_seed(seed % 2**64)
    for name, layer in list(model.named_modules()):
        if name.startswith("layers.") and type(layer) is nn.Linear:
            outputs, inputs = layer.weight.shape
            a = (2 * torch.rand(rank, inputs, generator=generator) - 1) / inputs**0.5
            model.set_submodule(name, LoRALinear(layer, a, torch.zeros(outputs, rank), scale))


def adapted_layers(model: nn.Module) -> Iterator[tuple[str, LoRALinear]]:
    for name in [name for name, part in model.named_modules() if isinstance(part, LoRALinear)]:
        yield name, model.get_submodule(name)  # type: ignore[misc]


def merge_adapter(model: nn.Module) -> None:
    """In place, one layer at a time, so that the weights are never held twice."""
    for name, layer in adapted_layers(model):
        model.set_submodule(name, layer.merged())
