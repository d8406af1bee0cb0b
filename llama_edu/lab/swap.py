"""Run a model with a plain function in the place of one of its parts, then put the part back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from llama_edu.errors import LlamaEduError, did_you_mean, require_model
from llama_edu.model.attention import attention_mask
from llama_edu.model.transformer import LlamaTransformer

Function = Callable[..., Tensor]


class StandIn(nn.Module):
    """Takes a module's place and keeps its weights and submodules under their old names."""

    def __init__(self, original: nn.Module, function: Function) -> None:
        super().__init__()
        vars(self).update({k: v for k, v in vars(original).items() if not k.startswith("_")})
        for name, child in original.named_children():
            self.add_module(name, child)
        for name, parameter in original.named_parameters(recurse=False):
            self.register_parameter(name, parameter)
        self.function = function


class NormStandIn(StandIn):
    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, self.weight, self.eps)


class RotateStandIn(StandIn):
    def forward(self, q: Tensor, k: Tensor, freqs_cis: Tensor) -> tuple[Tensor, Tensor]:
        return self.function(q, freqs_cis), self.function(k, freqs_cis)


class AttentionStandIn(StandIn):
    window: int | None

    def forward(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.function(q, k, v, attention_mask(q, k, mask, self.window))


class SwiGLUStandIn(StandIn):
    def forward(self: Any, x: Tensor) -> Tensor:
        return self.function(x, self.gate.weight, self.up.weight, self.down.weight)


class BlockStandIn(StandIn):
    def forward(self: Any, x: Tensor, freqs_cis: Tensor, **context: Any) -> Tensor:
        def attention(h: Tensor) -> Tensor:
            return self.attention(h, freqs_cis, **context)

        return self.function(x, self.attention_norm, attention, self.ffn_norm, self.ffn)


# What each keyword of swap() replaces within a block.
_PARTS: dict[str, tuple[type[StandIn], list[str]]] = {
    "norm": (NormStandIn, ["attention_norm", "ffn_norm"]),
    "rotate": (RotateStandIn, ["attention.rope"]),
    "rope": (RotateStandIn, ["attention.rope"]),
    "attention": (AttentionStandIn, ["attention.attend"]),
    "swiglu": (SwiGLUStandIn, ["ffn"]),
    "block": (BlockStandIn, [""]),
}


@contextmanager
def swap(
    model: LlamaTransformer, *, layers: Iterable[int] | None = None, **parts: Function
) -> Iterator[LlamaTransformer]:
    """Inside the `with`, the model runs these functions, in every layer or only in `layers`.

    norm(x, weight, eps)                  also the final norm, unless `layers` is given
    rope(x, positions, theta)             for q, then for k; positions is [seq]
    rotate(x, freqs_cis)                  the same step, given the ready table instead
    attention(q, k, v, mask)              all [batch, tokens, heads or kv_heads, head_dim]
    swiglu(x, w_gate, w_up, w_down)
    block(x, attention_norm, attention, ffn_norm, ffn)     the last four are functions of x
    """
    require_model(model)
    chosen = list(range(model.args.n_layers) if layers is None else layers)
    _check(model, chosen, parts)
    with replacing(model) as replace:
        for part, function in parts.items():
            stand_in, places = _PARTS[part]
            names = [f"layers.{i}.{place}".rstrip(".") for i in chosen for place in places]
            if part == "norm" and layers is None:
                names.append("norm")
            if part == "rope":
                function = _given_positions(function, model, replace)
            for name in names:
                replace(name, stand_in(model.get_submodule(name), function))
        yield model


@contextmanager
def replacing(model: nn.Module) -> Iterator[Callable[[str, nn.Module], None]]:
    """Yields replace(name, module). Whatever happens, each replacement is undone at the end."""
    originals: list[tuple[nn.Module, str, nn.Module]] = []

    def replace(name: str, module: nn.Module) -> None:
        parent_name, _, child = name.rpartition(".")
        parent = model.get_submodule(parent_name)
        originals.append((parent, child, getattr(parent, child)))
        setattr(parent, child, module)

    try:
        yield replace
    finally:
        for parent, child, original in reversed(originals):
            setattr(parent, child, original)


class _RememberPositions(nn.Module):
    def __init__(self, table: nn.Module) -> None:
        super().__init__()
        self.table = table

    def forward(self, positions: Tensor) -> Tensor:
        self.positions = positions
        return self.table(positions)


def _given_positions(
    rope: Function, model: LlamaTransformer, replace: Callable[[str, nn.Module], None]
) -> Function:
    """Blocks receive only the table, so note the positions where the table is made."""
    table, theta = _RememberPositions(model.rope_table), model.args.rope_theta
    replace("rope_table", table)

    def rotate(x: Tensor, freqs_cis: Tensor) -> Tensor:
        if table.positions.ndim == 1:
            return rope(x, table.positions, theta)
        rows = zip(x, table.positions.expand(len(x), -1), strict=True)  # a padded batch
        return torch.cat([rope(row[None], positions, theta) for row, positions in rows])

    return rotate


def missing_feature(model: LlamaTransformer, part: str) -> str | None:
    """What this model needs that the part's plain signature can't express."""
    if part == "rope" and model.args.rope_scaling is not None:
        return "scaled RoPE"
    if part == "swiglu" and model.args.ffn_bias:
        return "biases in its FFN"
    return None


def _check(model: LlamaTransformer, layers: list[int], parts: Mapping[str, Function]) -> None:
    for layer in layers:
        if layer not in range(model.args.n_layers):
            raise LlamaEduError(
                f"No layer {layer!r}: they run from 0 to {model.args.n_layers - 1}."
            )
    for part, function in parts.items():
        if part not in _PARTS:
            names, guess = ", ".join(_PARTS), did_you_mean(part, _PARTS)
            raise LlamaEduError(f"Can't swap {part!r}; the parts are {names}.{guess}")
        if not callable(function):
            raise LlamaEduError(f"{part} must be a function, but is a {type(function).__name__}.")
        if feature := missing_feature(model, part):
            raise LlamaEduError(f"This model has {feature}, which a plain {part} function lacks.")
