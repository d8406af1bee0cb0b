"""A right my_llama.py: rotation matrices, a loop over heads, and bare weights."""

import json
import re
from argparse import Namespace

import torch
from safetensors.torch import load_file
from torch.nn import Embedding, Linear, Module, ModuleList, Parameter
from torch.nn.functional import scaled_dot_product_attention, silu


class RMSNorm(Module):
    def __init__(self, dim, eps=1e-6):
        Module.__init__(self)
        self.floor = eps
        self.register_parameter("weight", Parameter(torch.full([dim], 1.0)))

    def forward(self, x):
        wide = x.double()
        squared_length = (wide * wide).sum(-1).unsqueeze(-1)
        return (self.weight * wide / (squared_length / x.size(-1) + self.floor) ** 0.5).to(x)


def apply_rope(x, positions, theta):
    size = x.size(3)
    matrices = torch.zeros(len(positions), size, size)
    for i in range(0, size, 2):
        angle = positions / theta ** (i / size)
        matrices[:, i, i] = matrices[:, i + 1, i + 1] = angle.cos()
        matrices[:, i, i + 1], matrices[:, i + 1, i] = angle.sin(), -angle.sin()
    return x @ matrices


class Attention(Module):
    def __init__(self, args):
        super().__init__()
        self.size, self.base = args.head_dim, args.rope_theta
        self.o_proj = Linear(args.n_heads * self.size, args.dim, bias=False)
        self.v_proj = Linear(args.dim, args.n_kv_heads * self.size, bias=False)
        self.k_proj = Linear(args.dim, args.n_kv_heads * self.size, bias=False)
        self.q_proj = Linear(args.dim, args.n_heads * self.size, bias=False)

    def forward(self, x, past=None):
        past = [] if past is None else past
        q, k, v = (
            torch.stack((x @ p.weight.T).split(self.size, -1), 2)
            for p in (self.q_proj, self.k_proj, self.v_proj)
        )
        past.append((k, v))  # before RoPE, so every key is turned anew
        k, v = (torch.cat(pieces, 1) for pieces in zip(*past, strict=True))
        everywhere = torch.arange(k.size(1))
        here = everywhere[-x.size(1) :]
        q, k = apply_rope(q, here, self.base), apply_rope(k, everywhere, self.base)
        heads = []
        for h in range(q.size(2)):
            shared = h * k.size(2) // q.size(2)
            three = q[:, :, h], k[:, :, shared], v[:, :, shared]
            heads.append(scaled_dot_product_attention(*three, here[:, None] >= everywhere))
        return torch.cat(heads, -1) @ self.o_proj.weight.T


class FeedForward(Module):
    def __init__(self, args):
        super().__init__()
        self.down = Linear(args.ffn_dim, args.dim, bias=False)
        self.up = Linear(args.dim, args.ffn_dim, bias=False)
        self.gate = Linear(args.dim, args.ffn_dim, bias=False)

    def forward(self, x):
        rows = x.flatten(0, 1)
        return self.down(self.up(rows) * silu(self.gate(rows))).view_as(x)


class Block(Module):
    def __init__(self, args):
        super().__init__()
        self.ffn, self.ffn_norm = FeedForward(args), RMSNorm(args.dim, args.norm_eps)
        self.attention, self.attention_norm = Attention(args), RMSNorm(args.dim, args.norm_eps)

    def forward(self, x, past=None):
        fetched = self.attention(self.attention_norm(x), past=past)
        return x + fetched + self.ffn(self.ffn_norm(x + fetched))


class Llama(Module):
    def __init__(self, args):
        super().__init__()
        self.embedding = Embedding(args.vocab_size, args.dim)
        self.head = None if args.tie_embeddings else Linear(args.dim, args.vocab_size, bias=False)
        self.layers, self.norm = ModuleList(), RMSNorm(args.dim, args.norm_eps)
        for _ in range(args.n_layers):
            self.layers.append(Block(args))

    def forward(self, tokens, start=0, cache=None):
        cache, x = {} if cache is None else cache, self.embedding.weight[tokens]
        for number, block in enumerate(self.layers):
            x = block(x, cache.setdefault(number, []))
        x = self.norm(x)
        return self.head(x) if self.head else x @ self.embedding.weight.t()


def generate(model, ids, max_new_tokens):
    text, cache = ids[:], {}
    for at in range(len(ids) + max_new_tokens - 1):
        scores = model.forward(torch.tensor([[text[at]]]), cache=cache, start=at)
        if at + 1 == len(text):
            text += scores.flatten().topk(1).indices.tolist()
    return text[len(ids) :]


def load(folder):
    c = Namespace(**json.loads((folder / "config.json").read_text(encoding="utf-8")))
    stored = load_file(folder / "model.safetensors")
    q_rows = len(stored["model.layers.0.self_attn.q_proj.weight"])
    args = Namespace(
        vocab_size=c.vocab_size, dim=c.hidden_size, n_layers=c.num_hidden_layers,
        n_heads=c.num_attention_heads, n_kv_heads=c.num_key_value_heads,
        head_dim=q_rows // c.num_attention_heads, ffn_dim=c.intermediate_size,
        norm_eps=c.rms_norm_eps, rope_theta=c.rope_theta, tie_embeddings=c.tie_word_embeddings,
    )  # fmt: skip
    with torch.device("meta"):
        model = Llama(args)
    rules = [
        (r"\.attention_norm", ".input_layernorm"), (r"ffn_norm", "post_attention_layernorm"),
        (r"\.attention\.", ".self_attn."), (r"ffn\.(\w+)", r"mlp.\1_proj"),
        (r"embedding", "embed_tokens"), (r"^", "model."), (r"model\.head", "lm_head"),
    ]  # fmt: skip
    state = {}
    for name in model.state_dict():
        theirs = name
        for rule in rules:
            theirs = re.sub(*rule, theirs)
        w = stored.pop(theirs).float()
        if re.search("[qk]_proj", name):
            heads = [torch.stack(head.chunk(2), 1) for head in w.split(args.head_dim)]
            w = torch.cat(heads).flatten(0, 1)
        state[name] = w
    model.load_state_dict(state, assign=True)
    return model.eval().requires_grad_(False)
