"""The KV cache (chapters 4 and 8)."""

import torch
from torch import Tensor

from llama_edu.model.args import ModelArgs
from llama_edu.model.plumbing.inputs import check_cut

Shapes = tuple[tuple[int, int], ...]  # of what a layer keeps for one token: (heads, width) each


class KVCache:
    """Room for whatever each layer's attention says that it keeps. See `model.new_cache`."""

    def __init__(
        self, args: ModelArgs, shapes: list[Shapes], batch_size: int, max_seq_len: int, like: Tensor
    ) -> None:
        def room(heads: int, width: int) -> Tensor:
            """[batch, seq, heads, width], but with each head's tokens adjacent in memory."""
            return like.new_empty(batch_size, heads, max_seq_len, width).transpose(1, 2)

        self.args, self.batch_size, self.max_seq_len = args, batch_size, max_seq_len
        self.length = 0  # moved on by the model after a whole pass, so a failed pass does no harm
        self.stores = [[room(*shape) for shape in layer] for layer in shapes]
        self.nbytes = sum(store.nbytes for layer in self.stores for store in layer)
        # By layer. A Llama keeps its rotated, unrepeated keys first, and then its values.
        self.keys, self.values = [s[0] for s in self.stores], [s[-1] for s in self.stores]

    def extend(self, layer: int, *new: Tensor) -> list[Tensor]:
        """Store what the new tokens bring, and return the same for all tokens so far."""
        return [self._write(*pair) for pair in zip(self.stores[layer], new, strict=True)]

    def _write(self, store: Tensor, new: Tensor) -> Tensor:
        start, end = self.length, self.length + new.shape[1]
        store[:, start:end] = new.detach()
        if torch.is_grad_enabled() and new.requires_grad:  # gradients reach the new tokens only
            return torch.cat([store[:, :start], new], dim=1)
        return store[:, :end]

    def truncate(self, length: int) -> None:
        """Forget all but the first `length` tokens. The next pass writes over the rest."""
        check_cut(length, self.length)
        self.length = length
