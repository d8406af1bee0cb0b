"""Run a piece of a Llama file, and keep the tensors that it makes on the way."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from llama_edu.answers.running import Refusal

Record = dict[str, list[Tensor]]


@dataclass(frozen=True)
class Step:
    """One value to compare. The tensors on the way to it serve only to say where it went wrong."""

    name: str
    value: Any
    on_the_way: Record = field(default_factory=dict)


def observe(name: str, file: Any, function: Callable[..., Any], x: Tensor, **more: Any) -> Step:
    given = x.clone()
    with torch.no_grad(), recording(file, function) as record:
        value = function(given, **more)
    if given.shape != x.shape or not torch.equal(given, x):
        raise Refusal(
            "It changed its input, which the caller still needs. `+=`, `x[...] =` and methods "
            "that end in `_` work in place: make a new tensor."
        )
    return Step(name, value, dict(record))


@contextmanager
def recording(file: Any, module: Any) -> Iterator[Record]:
    """What goes into and comes out of each named part, and what the file's apply_rope returns."""
    record: Record = defaultdict(list)
    turned = "q or k after RoPE"
    apply_rope: Any = getattr(file, "apply_rope", None)

    def keep(label: str, value: object) -> None:
        if isinstance(value, Tensor):
            record[label].append(value.detach().clone())

    def before(name: str, part: nn.Module, inputs: tuple) -> None:
        nonlocal turned
        keep(f"the input of `{name}`", inputs[0] if inputs else None)
        if name.endswith("attention"):
            turned = f"q or k after RoPE, in `{name}`"

    def after(name: str, part: nn.Module, inputs: tuple, output: object) -> None:
        keep(f"the output of `{name}`", output)

    def watched_rope(*arguments: Any, **named: Any) -> Any:
        keep(turned, result := apply_rope(*arguments, **named))
        return result

    with ExitStack() as undo:
        for name, part in module.named_modules() if isinstance(module, nn.Module) else ():
            if name:
                undo.callback(part.register_forward_pre_hook(partial(before, name)).remove)
                undo.callback(part.register_forward_hook(partial(after, name)).remove)
        if apply_rope is not None:
            file.apply_rope = watched_rope
            undo.callback(setattr, file, "apply_rope", apply_rope)
        yield record


def gradients(function: Callable[..., Tensor], x: Tensor) -> Iterator[Step]:
    """Chapter 10 trains this code, so the backward pass must reach every weight."""
    weights = function.named_parameters() if isinstance(function, nn.Module) else ()
    leaves: dict[str, Tensor] = dict(sorted(weights))
    if x.is_floating_point():
        leaves["x"] = x = x.clone().requires_grad_()
    with torch.enable_grad():
        loss = function(x).sin().sum()
        if loss.requires_grad:
            loss.backward()
    for name, leaf in leaves.items():
        if leaf.grad is None:
            raise Refusal(
                f"The values are right, but no gradient reaches `{name}`, so this can't be "
                "trained. Look for `.detach()`, `.data`, `.item()`, `.tolist()` or `no_grad`."
            )
        yield Step(f"the gradient of `{name}`", leaf.grad.flatten())


@contextmanager
def listening(model: nn.Module, listener: Callable[[Any, Any, Any], None]) -> Iterator[None]:
    """Call listener(tokens, start, cache) before each pass, be it by model(...) or by `forward`."""
    forward = model.forward

    def heard(tokens: Any, start: Any = 0, cache: Any = None, **more: Any) -> Any:
        listener(tokens, start, cache)
        return forward(tokens, start=start, cache=cache, **more)

    model.forward = heard  # type: ignore[method-assign]
    try:
        yield
    finally:
        del model.forward
