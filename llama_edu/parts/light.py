"""A module that is cheap to call."""

from typing import Any

from torch import nn


class Light(nn.Module):
    """A decode step calls some 300 modules, and torch's ways of finding a child and of looking
    for every kind of hook cost several percent of it. This looks only for its own forward hooks."""

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).pop(name, None)
        super().__setattr__(name, value)
        if isinstance(value, nn.Module):
            vars(self)[name] = value  # where Python looks first

    def __call__(self, *inputs: Any, **context: Any) -> Any:
        if self._forward_hooks or self._forward_pre_hooks:
            return super().__call__(*inputs, **context)
        return self.forward(*inputs, **context)
