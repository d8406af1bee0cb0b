"""A mixture of experts: many FFNs, of which each token uses a few (chapter 15)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from llama_edu.model.args import ModelArgs
from llama_edu.model.feed_forward import FeedForward


class Routing(NamedTuple):
    chosen: Tensor  # [tokens, k]: the experts of each token
    weights: Tensor  # [tokens, k]: how much each of those counts
    scores: Tensor  # [tokens, experts]


class Router(nn.Module):
    """`design` is a successors.Experts."""

    correction: Tensor | None

    def __init__(self, dim: int, design: Any) -> None:
        super().__init__()
        self.design, self.weight = design, nn.Parameter(torch.empty(design.count, dim))
        if not self.weight.is_meta:
            nn.init.normal_(self.weight, std=0.02)
        # DeepSeek's handicap for busy experts. No gradient trains it, so it is no parameter.
        self.register_buffer("correction", torch.zeros(design.count) if design.corrected else None)

    def forward(self, x: Tensor) -> Routing:
        design, logits = self.design, x.float() @ self.weight.float().T
        scores = logits.sigmoid() if design.sigmoid else logits.softmax(dim=-1)
        # The correction sways the choice, and never the weights.
        merit = logits if self.correction is None else scores + self.correction
        if design.groups > 1:
            merit = best_groups_only(merit, design.groups, design.top_groups)
        chosen = merit.topk(design.top_k).indices
        weights = scores.gather(-1, chosen)
        if design.rescale:
            weights = weights / (weights.sum(dim=-1, keepdim=True) + 1e-20)
        return Routing(chosen, (design.boost * weights).to(x.dtype), scores)


def best_groups_only(merit: Tensor, groups: int, keep: int) -> Tensor:
    """A group of experts lives on one machine, and is as good as its best two together."""
    grouped = merit.unflatten(-1, (groups, -1))
    quality = grouped.topk(2).values.sum(dim=-1)
    is_kept = torch.zeros_like(quality, dtype=torch.bool).scatter(
        -1, quality.topk(keep).indices, True
    )
    return grouped.masked_fill(~is_kept[..., None], -torch.inf).flatten(-2)


class MixtureOfExperts(nn.Module):
    """Stands where the FFN stands: [..., dim] -> [..., dim]."""

    def __init__(self, args: ModelArgs, design: Any) -> None:
        super().__init__()
        narrow, shared = (args.replace(ffn_dim=w or 1) for w in (design.width, design.shared_width))
        self.scales_input = design.scales_input
        self.router = Router(args.dim, design)
        self.experts = nn.ModuleList(FeedForward(narrow) for _ in range(design.count))
        self.shared = FeedForward(shared) if design.shared_width else None

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.reshape(-1, x.shape[-1])
        chosen, weights, _ = self.router(tokens)
        out = torch.zeros_like(tokens)
        # Sort the (token, expert) jobs by expert. Each expert then gets one batch, of its own.
        counts = chosen.flatten().bincount(minlength=len(self.experts)).tolist()
        for expert, jobs in zip(
            self.experts, chosen.flatten().argsort().split(counts), strict=True
        ):
            if len(jobs):
                rows, weight = jobs // chosen.shape[1], weights.flatten()[jobs, None]
                mine = tokens[rows]
                result = expert(weight * mine) if self.scales_input else weight * expert(mine)
                out.index_add_(0, rows, result.to(out.dtype))
        return out.view_as(x) if self.shared is None else out.view_as(x) + self.shared(x)


def loads(routing: Routing) -> Tensor:
    """Each expert's share of the jobs."""
    return (
        routing.chosen.flatten().bincount(minlength=routing.scores.shape[1])
        / routing.chosen.numel()
    )


def balance_loss(routing: Routing) -> Tensor:
    """1 if the load is even, and more the more the router favours experts that are busy."""
    shares = routing.scores / routing.scores.sum(dim=-1, keepdim=True)
    return shares.shape[1] * (loads(routing) * shares.mean(dim=0)).sum()
