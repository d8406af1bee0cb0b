"""A right my_llama.py: complex numbers, einsum, and a cache that is allocated once."""

import json
import math
import os
from dataclasses import dataclass

import torch
from safetensors import safe_open
from torch import nn


@dataclass
class Sizes:
    vocab_size: int
    dim: int
    n_layers: int
    n_heads: int
    n_kv_heads: int
    head_dim: int
    ffn_dim: int
    norm_eps: float
    rope_theta: float
    tie_embeddings: bool
    max_seq_len: int = 128


class RMSNorm(nn.Module):
    def __init__(self, dim, eps):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(dim)), eps

    def forward(self, x):
        scale = (x.float().pow(2).mean(-1, True) + self.eps).rsqrt()
        return (x * scale).type_as(x) * self.weight


def apply_rope(x, positions, theta):
    d = x.shape[-1]
    speeds = torch.exp(-math.log(theta) * torch.arange(0, d, 2) / d)
    turns = torch.exp(1j * torch.outer(positions.float(), speeds))
    pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns[:, None]).flatten(-2)


class Attention(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.args = args
        for name, heads in {"q": args.n_heads, "k": args.n_kv_heads, "v": args.n_kv_heads}.items():
            self.add_module(f"{name}_proj", nn.Linear(args.dim, heads * args.head_dim, False))
        self.o_proj = nn.Linear(args.n_heads * args.head_dim, args.dim, False)

    def forward(self, x, start=0, slots=None):
        args, end = self.args, start + x.shape[1]
        q, k, v = (
            p(x).unflatten(2, (-1, args.head_dim)) for p in (self.q_proj, self.k_proj, self.v_proj)
        )
        q, k = (apply_rope(t, torch.arange(start, end), args.rope_theta) for t in (q, k))
        if slots is not None:
            slots[:, :, start:end] = torch.stack([k, v])
            k, v = slots[:, :, :end]
        groups = q.unflatten(2, (args.n_kv_heads, -1))
        scores = torch.einsum("bqhgd,bkhd->bhgqk", groups, k) / math.sqrt(args.head_dim)
        scores = scores + torch.full(scores.shape[-2:], -math.inf).triu(start + 1)
        return self.o_proj(torch.einsum("bhgqk,bkhd->bqhgd", scores.softmax(-1), v).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.gate, self.up = (nn.Linear(args.dim, args.ffn_dim, False) for _ in "gu")
        self.down = nn.Linear(args.ffn_dim, args.dim, False)

    def forward(self, x):
        opening = self.gate(x)
        return self.down(opening * opening.sigmoid() * self.up(x))


class Block(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.attention, self.ffn = Attention(args), FeedForward(args)
        self.attention_norm = RMSNorm(args.dim, args.norm_eps)
        self.ffn_norm = RMSNorm(args.dim, args.norm_eps)

    def forward(self, x, *memory):
        x = x + self.attention(self.attention_norm(x), *memory)
        return x + self.ffn(self.ffn_norm(x))


class Llama(nn.Module):
    def __init__(self, args):
        super().__init__()
        self.args, self.embedding = args, nn.Embedding(args.vocab_size, args.dim)
        self.layers = nn.Sequential(*[Block(args) for _ in range(args.n_layers)])
        self.norm = RMSNorm(args.dim, args.norm_eps)
        if not args.tie_embeddings:
            self.head = nn.Linear(args.dim, args.vocab_size, bias=False)

    def forward(self, tokens, start=0, cache=None):
        args, x = self.args, self.embedding(tokens)
        for n, layer in enumerate(self.layers):
            if cache is not None and n not in cache:
                room = (len(x), args.max_seq_len, args.n_kv_heads, args.head_dim)
                cache[n] = torch.empty(2, *room)
            x = layer(x, start, None if cache is None else cache[n])
        return nn.functional.linear(self.norm(x), getattr(self, "head", self.embedding).weight)


@torch.inference_mode()
def generate(model, ids, max_new_tokens):
    cache, new = {}, []
    logits = model(torch.tensor([ids]), 0, cache)
    while len(new) < max_new_tokens:
        best = logits[:, -1:].argmax(-1)
        logits = model(best, len(ids) + len(new), cache)
        new.append(best.item())
    return new


def load(folder):
    with open(os.path.join(folder, "config.json"), encoding="utf-8") as file:
        c = json.load(file)
    c.setdefault("head_dim", c["hidden_size"] // c["num_attention_heads"])
    keys = """vocab_size hidden_size num_hidden_layers num_attention_heads num_key_value_heads
        head_dim intermediate_size rms_norm_eps rope_theta tie_word_embeddings""".split()
    model, d = Llama(Sizes(*(c[key] for key in keys))), c["head_dim"]
    order = [i // 2 + i % 2 * d // 2 for i in range(d)]
    with safe_open(os.path.join(folder, "model.safetensors"), "pt") as file:

        def fill(part, name, turned=False):
            w = file.get_tensor(f"{name}.weight")
            part.weight.data.copy_(w.unflatten(0, (-1, d))[:, order].flatten(0, 1) if turned else w)

        fill(model.embedding, "model.embed_tokens")
        fill(model.norm, "model.norm")
        if hasattr(model, "head"):
            fill(model.head, "lm_head")
        for n, layer in enumerate(model.layers):
            at = f"model.layers.{n}"
            fill(layer.attention_norm, f"{at}.input_layernorm")
            fill(layer.ffn_norm, f"{at}.post_attention_layernorm")
            for name, part in layer.attention.named_children():
                fill(part, f"{at}.self_attn.{name}", turned=name[0] in "qk")
            for name, part in layer.ffn.named_children():
                fill(part, f"{at}.mlp.{name}_proj")
    return model
