"""A module that is cheap to call."""

from typing import Any

from torch import nn


class Light(nn.Module):
    """A decode step calls some 300 modules, and torch's look for every kind of hook costs a few
    percent of it. This looks only for the module's own forward hooks."""

    def __call__(self, *inputs: Any, **context: Any) -> Any:
        if self._forward_hooks or self._forward_pre_hooks:
            return super().__call__(*inputs, **context)
        return self.forward(*inputs, **context)
