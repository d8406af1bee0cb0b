"""Two more right answers for each function exercise, written unlike its solution and each other."""

import cmath
import codecs
import io
import itertools
import json
import math
import random
import re
import struct
from collections import Counter
from functools import partial, reduce

import torch
from torch.nn import functional as F

import llama_edu as le


def by_rows(function):
    """Plain Python, one vector of the last axis at a time."""

    def answer(x, *rest):
        rest = [item.tolist() if isinstance(item, torch.Tensor) else item for item in rest]
        rows = [function(row, *rest) for row in x.reshape(-1, x.shape[-1]).tolist()]
        return torch.tensor(rows, dtype=x.dtype).reshape(x.shape)

    return answer


def rope_by_loops(x, positions, theta):
    out, d = torch.empty_like(x), x.shape[-1]
    for b, t, h, i in itertools.product(*map(range, x.shape[:3]), range(0, d, 2)):
        z = complex(*x[b, t, h, i : i + 2].tolist()) * cmath.exp(
            1j * int(positions[t]) / theta ** (i / d)
        )
        out[b, t, h, i], out[b, t, h, i + 1] = z.real, z.imag
    return out


def rope_by_table(x, positions, theta):
    table = le.precompute_freqs_cis(x.shape[-1], int(positions.max()) + 1, theta)[positions, None]
    return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * table).flatten(-2)


def halves_by_reordering(x, positions, theta):
    order = torch.arange(x.shape[-1]).view(2, -1).T.flatten()
    return rope_by_loops(x[..., order], positions, theta)[..., order.argsort()]


def halves_as_complex(x, positions, theta):
    table = le.precompute_freqs_cis(x.shape[-1], int(positions.max()) + 1, theta)[positions, None]
    turned = torch.complex(*x.chunk(2, -1)) * table
    return torch.cat([turned.real, turned.imag], -1)


def llama3_by_wavelength(freq, factor, length):
    wavelength = math.tau / freq
    if not length / 4 < wavelength < length:
        return freq if wavelength <= length / 4 else freq / factor
    return freq / factor + (length / wavelength - 1) / 3 * (freq - freq / factor)


def greedy_by_recursion(model, ids, count):
    if count == 0:
        return []
    best = model(torch.tensor(ids)[None]).argmax(-1)[0, -1].item()
    return [best, *greedy_by_recursion(model, [*ids, best], count - 1)]


def greedy_on_tensors(model, ids, count):
    text = torch.tensor([ids])
    while text.shape[1] < len(ids) + count:
        text = torch.cat([text, model(text)[:, -1:].argmax(-1)], 1)
    return text[0, len(ids) :]


def remember_as_pieces(cache, layer, new):
    cache[layer] = torch.cat([cache.get(layer, new[:, :0]), new], 1)
    return cache[layer].clone()


def remember_by_trying(cache, layer, new):
    try:
        cache[layer] = torch.hstack([cache[layer], new])
    except KeyError:
        cache[layer] = new
    return cache[layer]


def cut_to(logits, k):
    return logits.masked_fill(logits < logits.sort(-1).values[:, [-k]], -math.inf)


def block_by_runs(logits, ids, n):
    runs = {tuple(ids[i : i + n]) for i in range(len(ids))}
    banned = [len(ids) >= n and (*ids[1 - n :], token) in runs for token in range(len(logits))]
    return torch.where(torch.tensor(banned), -math.inf, logits)


def block_by_unfolding(logits, ids, n):
    if len(ids) < n:
        return logits
    runs = torch.tensor(ids).unfold(0, n, 1)
    return logits.index_fill(0, runs[(runs[:, :-1] == runs[-1, 1:]).all(1), -1], -math.inf)


def read_by_viewing(data, name):
    (n,) = struct.unpack_from("<Q", data)
    entry = json.loads(data[8:][:n].decode())[name]
    raw = torch.tensor(list(data[n + 8 :][slice(*entry["data_offsets"])]), dtype=torch.uint8)
    return raw.view(torch.float32 if "32" in entry["dtype"] else torch.bfloat16).view(
        entry["shape"]
    )


def read_as_a_file(data, name):
    file = io.BytesIO(data)
    entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
    file.seek(entry["data_offsets"][0], 1)
    dtype = torch.bfloat16 if entry["dtype"] == "BF16" else torch.float32
    flat = torch.frombuffer(bytearray(file.read()), dtype=dtype, count=math.prod(entry["shape"]))
    return flat.reshape(entry["shape"])


def name_by_parts(name):
    words = dict(embed_tokens="embedding", lm_head="head", self_attn="attention", mlp="ffn")  # noqa: C408
    words |= {"input_layernorm": "attention_norm", "post_attention_layernorm": "ffn_norm"}
    words |= {f"{part}_proj": part for part in ("gate", "up", "down")}
    return ".".join(words.get(part, part) for part in name.split(".") if part != "model")


def name_by_search(name):
    from llama_edu.checkpoints import names

    inside = [f"layers.{n}.{row[0]}" for n in range(40) for row in names.INSIDE_A_BLOCK]
    ours = (f"{part}.weight" for part in ["embedding", "norm", "head", *inside])
    return next(one for one in ours if names.stored_name(one, "hf") == name)


def train_on_whole_windows(model, optimizer, batches, rates):
    for step, windows in enumerate(batches):
        for group in optimizer.param_groups:
            group["lr"] = rates[step]
        F.cross_entropy(model(windows)[:, :-1].mT, windows[:, 1:]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm=1)
        optimizer.step()
        model.zero_grad()


def train_by_hand(model, optimizer, batches, rates):
    weights = list(model.parameters())
    for windows, rate in zip(batches, rates, strict=True):
        loss = -model(windows[:, :-1]).log_softmax(-1).gather(-1, windows[:, 1:, None]).mean()
        gradients = torch.autograd.grad(loss, weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient / max(1, math.hypot(*(g.norm() for g in gradients)))
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()


def total_by_shapes(a):
    q, kv = a.n_heads * a.head_dim, a.n_kv_heads * a.head_dim
    block = [(w, a.dim + a.qkv_bias) for w in (q, kv, kv)] + [(a.dim, q + 3 * a.ffn_dim + 2)]
    rest = [(a.vocab_size, a.dim)] * (2 - a.tie_embeddings) + [(a.dim,)]
    return sum(map(math.prod, block * a.n_layers + rest))


def attention_by_head(q, k, v, mask):
    group, heads = q.shape[2] // k.shape[2], []
    for h in range(q.shape[2]):
        scores = torch.einsum("bqd,bkd->bqk", q[:, :, h].double(), k[:, :, h // group].double())
        weights = torch.where(mask, scores / math.sqrt(q.shape[3]), -1e9).softmax(-1)
        heads.append(weights.float() @ v[:, :, h // group])
    return torch.stack(heads, dim=2)


def attention_on_earlier_parts(q, k, v, mask):
    k, v = (le.repeat_kv(t, q.shape[2] // k.shape[2]) for t in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[3] ** -0.5 + mask.log()
    return torch.einsum("bhqk,bkhd->bqhd", F.softmax(scores, -1), v)


def block_by_loop(x, *parts):
    for norm, sublayer in (parts[:2], parts[2:]):
        x = x + sublayer(norm(x))
    return x


def llama_by_recursion(tokens, table, blocks, norm, head):
    def run(rest):
        return rest[-1](run(rest[:-1])) if rest else F.one_hot(tokens, len(table)).float() @ table

    return torch.einsum("bsd,vd->bsv", norm(run(blocks)), table if head is None else head)


def top_p_by_loop(row, p):
    kept, total = set(), 0
    for index in sorted(range(len(row)), key=lambda i: -row[i]):
        if total < p:
            kept.add(index)
            total += row[index]
    return [value / total * (index in kept) for index, value in enumerate(row)]


def top_p_by_comparison(probs, p):
    ahead = (probs[..., None, :] * (probs[..., None, :] > probs[..., None])).sum(-1)
    return F.normalize(probs * (ahead < p), p=1, dim=-1)


def merge_by_logs(m1, s1, o1, m2, s2, o2):
    share = torch.sigmoid(m1.double() + s1.double().log() - m2 - s2.double().log())
    return (share * o1 + (1 - share) * o2).float()


def merge_by_softmax(m1, s1, o1, m2, s2, o2):
    first, second = torch.stack([m1, m2]).softmax(0) * torch.stack([s1, s2])
    return torch.lerp(o2, o1, first / (first + second))


def merge_by_pattern(tokens, pair):
    return re.sub(rf"\b{pair[0]} {pair[1]}\b", "".join(pair), " ".join(tokens)).split()


def merge_by_recursion(tokens, pair):
    size = 2 if tuple(tokens[:2]) == tuple(pair) else 1
    return ("".join(tokens[:size]), *merge_by_recursion(tokens[size:], pair)) if tokens else ()


def train_with(merge, words, count):
    text, merges = [word for word, times in words.items() for _ in range(times)], []
    while len(merges) < count:
        merges.append(
            [*Counter(p for w in text for p in itertools.pairwise(w)).most_common()[0][0]]
        )
        text = [merge(word, merges[-1]) for word in text]
    return merges


def encode_by_rank(word, merges):
    while present := [pair for pair in merges if pair in itertools.pairwise(word)]:
        word = merge_by_recursion(word, present[0])
    return list(word)


def fewest_by_recursion(word, tokens):
    rests = {word[len(token) :] for token in tokens if word.startswith(token)}
    return 1 + min(fewest_by_recursion(rest, tokens) for rest in rests) if word else 0


RIGHT = {
    "softmax": [
        lambda x: (x.double() - x.double().logsumexp(-1, keepdim=True)).exp().float(),
        by_rows(lambda r: [math.exp(a - max(r)) / sum(math.exp(b - max(r)) for b in r) for a in r]),
    ],
    "next_token": [
        lambda x: x.argmax(-1)[:, -1],
        lambda x: torch.stack([row[-1].softmax(0).topk(1).indices[0] for row in x]),
    ],
    "perplexity": [
        lambda x, t: F.cross_entropy(x[:-1], t[1:]).exp(),
        lambda x, t: math.prod(
            float(x[i].softmax(0)[t[i + 1]]) ** (-1 / (len(t) - 1)) for i in range(len(t) - 1)
        ),
    ],
    "layer_norm": [
        lambda x, eps: F.layer_norm(x, x.shape[-1:], eps=eps),
        lambda x, eps: F.rms_norm(x - x.mean(-1, keepdim=True), x.shape[-1:], eps=eps),
    ],
    "rms_norm": [
        lambda x, w, eps: (x.double() * (x.double().pow(2).mean(-1, True) + eps).rsqrt()).to(x) * w,
        by_rows(
            lambda r, w, eps: [
                a * g / math.sqrt(sum(b * b for b in r) / len(r) + eps)
                for a, g in zip(r, w, strict=True)
            ]
        ),
    ],
    "fold_gain": [lambda w, m: m @ w.diag(), lambda w, m: torch.einsum("oi,i->oi", m, w)],
    "rope_frequencies": [
        lambda d, theta: torch.tensor([1 / theta ** (i / d) for i in range(0, d, 2)]),
        lambda d, theta: torch.exp(-math.log(theta) * torch.arange(0, d, 2) / d),
    ],
    "apply_rope": [rope_by_loops, rope_by_table],
    "halves_to_pairs": [
        lambda x: x.unflatten(-1, (2, -1)).mT.flatten(-2),
        by_rows(lambda r: [r[i // 2 + i % 2 * len(r) // 2] for i in range(len(r))]),
    ],
    "repeat_kv": [
        lambda x, n: x[:, :, torch.arange(x.shape[2] * n) // n],
        lambda x, n: x[:, :, :, None].expand(-1, -1, -1, n, -1).flatten(2, 3),
    ],
    "causal_mask": [
        lambda n, c: torch.ones(n, c + n).tril(c).bool(),
        lambda n, c: torch.tensor([[j <= c + i for j in range(c + n)] for i in range(n)]),
    ],
    "attention": [attention_by_head, attention_on_earlier_parts],
    "silu": [lambda x: x * (1 + (-x).exp()) ** -1, lambda x: x - x / (1 + torch.e**x)],
    "ffn_width": [
        lambda d, m, k: math.ceil(int(k * (8 * d // 3)) / m) * m,
        lambda d, m, k: next(w for w in itertools.count(int(k * (8 * d // 3))) if w % m == 0),
    ],
    "swiglu": [
        lambda x, g, u, d: F.linear(F.linear(x, g) * F.linear(x, g).sigmoid() * F.linear(x, u), d),
        lambda x, g, u, d: torch.einsum(
            "...f,...i,fi,df->...d",
            F.silu(x.double() @ g.double().T),
            x.double(),
            u.double(),
            d.double(),
        ).float(),
    ],
    "matching_down": [
        lambda w, order, s: w @ torch.eye(len(s))[order].T @ (1 / s).diag(),
        lambda w, order, s: torch.stack([w[:, o] / s[j] for j, o in enumerate(order)], dim=1),
    ],
    "block": [block_by_loop, lambda x, n1, a, n2, f: x + (a(n1(x)) + f(n2(x + a(n1(x)))))],
    "last_logits": [
        lambda x, norm, table: F.linear(norm(x), table)[:, -1],
        lambda x, norm, table: (norm(x[:, -1:]) * table).sum(-1),
    ],
    "llama": [
        llama_by_recursion,
        lambda t, e, blocks, norm, head: F.linear(
            norm(reduce(lambda x, f: f(x), blocks, F.embedding(t, e))), e if head is None else head
        ),
    ],
    "attention_parameters": [
        lambda dim, h, kv, d: dim * d * (h + kv + kv + h),
        lambda dim, h, kv, d: sum(torch.empty(dim, n * d).numel() for n in (h, kv, kv, h)),
    ],
    "total_parameters": [
        total_by_shapes,
        lambda a: (
            a.dim * (1 + a.vocab_size * (1 if a.tie_embeddings else 2))
            + a.n_layers * sum(p.numel() for p in le.TransformerBlock(a).parameters())
        ),
    ],
    "max_context": [
        lambda m, p, n, kv, d, b: max(0, math.floor((m / 2 - p) / (2 * n * kv * d * b))),
        lambda m, p, n, kv, d, b: 0 if 2 * p > m else (m - 2 * p) // b // (4 * n * kv * d),
    ],
    "padded_positions": [
        lambda real: (real.cumsum(1) - 1) * real,
        lambda real: torch.tensor(
            [[sum(row[:i]) for i in range(len(row))] for row in real.tolist()]
        ),
    ],
    "window_mask": [
        lambda n, c, w: torch.ones(n, c + n, dtype=torch.bool).tril(c).triu(c - w + 1),
        lambda n, c, w: torch.tensor(
            [[0 <= c + i - j < w for j in range(c + n)] for i in range(n)]
        ),
    ],
    "top_p": [by_rows(top_p_by_loop), top_p_by_comparison],
    "first_difference": [
        lambda a, b, tol: next(
            (i for i in range(len(a)) if not (a[i] - b[i]).abs().max() <= tol), -1
        ),
        lambda a, b, tol: (
            [*torch.isclose(a, b, 0, tol).flatten(1).all(1).tolist(), False].index(False)
            if not torch.allclose(a, b, 0, tol)
            else -1
        ),
    ],
    "to_meta_rows": [
        lambda w, n: w.view(n, 2, -1, w.shape[1]).permute(0, 2, 1, 3).reshape(w.shape),
        lambda w, n: torch.cat(
            [torch.stack(head.chunk(2), 1).flatten(0, 1) for head in w.chunk(n)]
        ),
    ],
    "next_token_loss": [
        lambda x, t: F.cross_entropy(x[:, :-1].mT, t[:, 1:]),
        lambda x, t: -x[:, :-1].log_softmax(-1).gather(-1, t[:, 1:, None]).mean(),
    ],
    "clip": [
        lambda g, limit: g if g.norm() <= limit else g / g.norm() * limit,
        lambda g, limit: g * limit / max(limit, math.hypot(*g.flatten().tolist())),
    ],
    "adamw_update": [
        lambda w, m, v, t, lr, decay: (
            w * (1 - lr * decay)
            - lr
            * (1 - 0.95**t) ** 0.5
            / (1 - 0.9**t)
            * m
            / (v.sqrt() + 1e-8 * (1 - 0.95**t) ** 0.5)
        ),
        lambda w, m, v, t, lr, decay: torch.addcdiv(
            w - lr * decay * w, m / (1 - 0.9**t), (v / (1 - 0.95**t)) ** 0.5 + 1e-8, value=-lr
        ),
    ],
    "row_parallel": [
        lambda x, w, b, n: sum(
            F.linear(p, q, b / n) for p, q in zip(x.chunk(n, -1), w.chunk(n, 1), strict=True)
        ),
        lambda x, w, b, n: (
            torch.einsum("...ri,ori->...o", x.unflatten(-1, (n, -1)), w.unflatten(1, (n, -1))) + b
        ),
    ],
    "partial_embedding": [
        lambda t, rows, first: (t[..., None] == first + torch.arange(len(rows))).float() @ rows,
        lambda t, rows, first: F.pad(rows, (0, 0, first, int(t.max()) + 1))[t],
    ],
    "quantize": [
        lambda w: (127 * F.normalize(w, p=math.inf, dim=1)).round().to(torch.int8),
        lambda w: torch.tensor(
            [[round(127 * a / (max(map(abs, r)) or 1)) for a in r] for r in w.tolist()],
            dtype=torch.int8,
        ),
    ],
    "merge_tiles": [merge_by_logs, merge_by_softmax],
    "cosine": [
        lambda r, v: F.normalize(r, dim=1) @ F.normalize(v, dim=0),
        lambda r, v: torch.stack([(a * v).sum() / (a.dot(a) * v.dot(v)).sqrt() for a in r]),
    ],
    "greedy": [greedy_by_recursion, greedy_on_tensors],
    "root_mean_square": [
        lambda x: x.norm(dim=-1)[..., None] / x.shape[-1] ** 0.5,
        lambda x: (x[..., None, :] @ x[..., None] / x.size(-1))[..., 0] ** 0.5,
    ],
    "plain_rms_norm": [
        lambda x, w, eps: w * x * (x.pow(2).mean(-1, True) + eps).rsqrt(),
        lambda x, w, eps: x * w / (x.norm(dim=-1, keepdim=True) ** 2 / len(w) + eps) ** 0.5,
    ],
    "turn": [
        lambda p, a: torch.view_as_real(torch.view_as_complex(p) * (1j * a).exp()),
        lambda p, a: p * a.cos()[:, None] + p.flip(1) * torch.tensor([-1, 1]) * a.sin()[:, None],
    ],
    "llama3_frequencies": [
        lambda f, k, n: torch.tensor([llama3_by_wavelength(one, k, n) for one in f.tolist()]),
        lambda f, k, n: f * (1 / k + (1 - 1 / k) * ((f * n / math.tau).clip(1, 4) - 1) / 3),
    ],
    "apply_rope_halves": [halves_by_reordering, halves_as_complex],
    "one_query": [
        lambda q, k, v: (F.softmax((k * q).sum(1), 0)[:, None] * v).sum(0),
        lambda q, k, v: v.T @ (k @ q).exp() / (k @ q).exp().sum(),
    ],
    "one_head": [
        lambda q, k, v: torch.stack(
            [(k[: t + 1] @ a / len(a) ** 0.5).softmax(0) @ v[: t + 1] for t, a in enumerate(q)]
        ),
        lambda q, k, v: (
            F.softmax(q @ k.T * q.shape[1] ** -0.5 + torch.ones(len(q), len(q)).tril().log(), 1) @ v
        ),
    ],
    "to_heads": [
        lambda x, d: torch.stack(x.split(d, -1), 1),
        lambda x, d: x.unflatten(2, (-1, d)).permute(0, 2, 1, 3),
    ],
    "from_heads": [lambda x: torch.cat(x.unbind(1), -1), lambda x: x.movedim(1, 2).flatten(2)],
    "pool_heads": [
        lambda w, kv, d: torch.cat([torch.stack(g.split(d)).mean(0) for g in w.chunk(kv)]),
        lambda w, kv, d: w.T.unflatten(1, (kv, -1, d)).mean(2).flatten(1).T,
    ],
    "classic_ffn": [
        lambda x, u, d: F.linear(F.linear(x, u).clamp(min=0), d),
        lambda x, u, d: (d @ torch.relu(u @ x[..., None]))[..., 0],
    ],
    "post_norm_block": [
        lambda x, n1, a, n2, f: reduce(lambda h, p: p[0](p[1](h) + h), [(n1, a), (n2, f)], x),
        lambda x, n1, a, n2, f: n2(f(n1(a(x) + x)) + n1(a(x) + x)),
    ],
    "logit_shares": [
        lambda w, g, r, eps: w @ (g * r) * (w.sum(0).norm() ** 2 / len(g) + eps).rsqrt(),
        lambda w, g, r, eps: (
            w @ (g * r) / (sum(w) @ (g * r)) * (F.rms_norm(sum(w), g.shape, g, eps) @ r)
        ),
    ],
    "forward_flops": [
        lambda w, n, d, seq: 2 * seq * (w + 2 * n * d * seq),
        lambda w, n, d, seq: sum(2 * w + n * seq * (2 * d + 2 * d) for _ in range(seq)),
    ],
    "remember": [remember_as_pieces, remember_by_trying],
    "sample": [
        lambda x, t, k: torch.distributions.Categorical(logits=cut_to(x, k) / t).sample(),
        lambda x, t, k: (cut_to(x, k) / t - (-torch.rand_like(x).log()).log()).argmax(-1),
    ],
    "block_repeats": [block_by_runs, block_by_unfolding],
    "read_tensor": [read_by_viewing, read_as_a_file],
    "our_name": [name_by_parts, name_by_search],
    "join_shards": [
        lambda p, shape: p[0] if p[0].shape == shape else torch.cat(p, int(len(p[0]) == shape[0])),
        lambda p, s: (
            p[-1] if len(s) < 2 else (torch.vstack if s[0] > len(p[0]) else torch.hstack)(p)
        ),
    ],
    "keys_from_fused": [
        lambda w, n, kv: torch.cat([g.chunk(n // kv + 2)[n // kv] for g in w.chunk(kv)]),
        lambda w, n, kv: torch.cat(w.chunk(n + 2 * kv)[n // kv :: n // kv + 2]),
    ],
    "random_windows": [
        lambda t, b, n: t.unfold(0, n + 1, 1)[torch.randint(0, len(t) - n, [b])],
        lambda t, b, n: torch.stack(
            [t[s : s + n + 1] for s in random.choices(range(len(t) - n), k=b)]
        ),
    ],
    "learning_rate": [
        lambda s, n, w, p: (
            p * (0.55 + 0.45 * math.cos(math.pi * (s - w) / (n - w - 1)) if s >= w else (s + 1) / w)
        ),
        lambda s, n, w, p: (
            p
            * torch.cat(
                [
                    torch.arange(1, w + 1) / w,
                    0.1 + 0.9 * torch.linspace(0, math.pi / 2, n - w).cos() ** 2,
                ]
            )[s]
        ),
    ],
    "train": [train_on_whole_windows, train_by_hand],
    "ffn_share": [
        lambda x, g, u, d, r, n: (
            (F.silu(x @ g.T) * (x @ u.T) * (torch.arange(len(g)) * n // len(g) == r)) @ d.T
        ),
        lambda x, g, u, d, r, n: F.linear(
            F.silu(F.linear(x, g.chunk(n)[r])) * F.linear(x, u.chunk(n)[r]), d.T.chunk(n)[r].T
        ),
    ],
    "column_backward": [
        lambda g, w: torch.cat(g, -1) @ torch.cat(w),
        lambda g, w: sum(map(torch.matmul, g, w)),
    ],
    "kv_heads_needed": [
        lambda n, kv, r, w: torch.arange(kv).repeat_interleave(n // kv).chunk(w)[r].unique(),
        lambda n, kv, r, w: list(range(r * kv // w, math.ceil((r + 1) * kv / w))),
    ],
    "best_speed": [
        lambda n, size, flops, bandwidth, peak: min(n * bandwidth / size, peak / flops),
        lambda n, size, flops, bandwidth, peak: 1 / max(size / bandwidth / n, flops / peak),
    ],
    "absorb": [
        lambda m, t, s: (
            (torch.cat([(m + t.log())[None], s]).double().logsumexp(0) - max(m, s.max()))
            .exp()
            .float()
        ),
        lambda m, t, s: sum((a - max(m, *s)).exp() for a in s) + t / (max(m, *s) - m).exp(),
    ],
    "pack": [
        lambda w, rows: torch.cat([panel.T.reshape(-1) for panel in w.split(rows)]),
        lambda w, rows: w.T.unflatten(1, (-1, rows)).permute(1, 0, 2).reshape(-1),
    ],
    "pair_counts": [
        lambda words: Counter(p for w, n in words.items() for p in [*itertools.pairwise(w)] * n),
        lambda words: {
            pair: sum(n * [*itertools.pairwise(w)].count(pair) for w, n in words.items())
            for word in words
            for pair in itertools.pairwise(word)
        },
    ],
    "merge_pair": [merge_by_pattern, merge_by_recursion],
    "train_bpe": [partial(train_with, merge_by_pattern), partial(train_with, merge_by_recursion)],
    "encode_word": [lambda word, merges: reduce(merge_by_pattern, merges, [*word]), encode_by_rank],
    "decode_tokens": [
        lambda tokens: str(bytes(byte for token in tokens for byte in token), errors="replace"),
        lambda tokens: "".join(codecs.iterdecode(tokens, "utf-8", "replace")),
    ],
    "fewest_tokens": [
        fewest_by_recursion,
        lambda word, tokens: next(
            n for n in range(99) if re.fullmatch(f"({'|'.join(set(tokens))}){{{n}}}", word)
        ),
    ],
    "chat_text": [
        lambda talk: (
            "".join("<|im_start|>{role}\n{content}<|im_end|>\n".format(**m) for m in talk)
            + "<|im_start|>assistant\n"
        ),
        lambda talk: "<|im_end|>\n".join(
            "<|im_start|>" + "\n".join(m.values()) for m in [*talk, {0: "assistant", 1: ""}]
        ),
    ],
    "answer_mask": [
        lambda p, n, seq: torch.tensor(
            [[a <= t < b for t in range(seq)] for a, b in zip(p, n, strict=True)]
        ),
        lambda p, n, seq: (F.one_hot(p, seq + 1) - F.one_hot(n, seq + 1)).cumsum(1)[:, :-1].bool(),
    ],
    "answer_loss": [
        lambda x, t, m: F.cross_entropy(x[:, :-1].mT, t.masked_fill(~m, -100)[:, 1:]),
        lambda x, t, m: F.cross_entropy(x[m.roll(-1, 1)], t[m]),
    ],
    "lora_layer": [
        lambda x, w, a, b, s: F.linear(x, w + s * b @ a),
        lambda x, w, a, b, s: F.linear(x, w) + torch.einsum("...i,ri,or->...o", s * x, a, b),
    ],
    "lora_merge": [
        lambda w, a, b, s: torch.addmm(w, b, a, alpha=s),
        lambda w, a, b, s: w + sum(s * torch.outer(b[:, r], a[r]) for r in range(len(a))),
    ],
    "route": [
        lambda x, w, k: (
            (z := F.linear(x, w)).masked_fill(z < z.topk(k).values[:, -1:], -torch.inf).softmax(1)
        ),
        lambda x, w, k: F.normalize(
            (z := x @ w.T).exp() * (z.argsort(descending=True).argsort() < k), p=1
        ),
    ],
    "dispatch": [
        lambda x, g, experts: sum(
            torch.zeros_like(x).index_add(0, rows, expert(x[rows]) * g[rows, e][:, None])
            for e, expert in enumerate(experts)
            if len(rows := g[:, e].nonzero()[:, 0])
        ),
        lambda x, g, experts: sum(
            (diagonal := column.diag()[:, column != 0]) @ expert(diagonal.sign().T @ x)
            for expert, column in zip(experts, g.T, strict=True)
        ),
    ],
    "active_in_a_layer": [
        lambda d, w, n, k, s: d * n + sum(3 * d * width for width in [w] * k + [s]),
        lambda d, w, n, k, s: n * (3 * d * w + d) + 3 * d * s - (n - k) * 3 * d * w,
    ],
    "imbalance": [
        lambda s, c: s.shape[1] * s.mean(0)[c].mean(),
        lambda s, c: F.one_hot(c, s.shape[1]).float().mean((0, 1)) @ s.mean(0) * s.shape[1],
    ],
    "route_with_bias": [
        lambda s, b, k: F.normalize(s * F.one_hot((s + b).topk(k).indices, len(b)).sum(1), p=1),
        lambda s, b, k: s.log().where((-s - b).argsort().argsort() < k, -torch.inf).softmax(-1),
    ],
    "low_rank": [
        lambda m, r: m @ (vh := torch.linalg.svd(m).Vh[:r]).T @ vh,
        lambda m, r: (u := torch.linalg.eigh(m @ m.T).eigenvectors[:, -r:]) @ u.T @ m,
    ],
    "absorbed_query": [
        lambda q, up: torch.einsum("hd,hdr->hr", q, up),
        lambda q, up: torch.stack([w.T @ one for one, w in zip(q, up, strict=True)]),
    ],
    "latent_attention": [
        lambda q, c, k_up, v_up: torch.stack(
            [
                v @ ((c @ (one @ k) / len(one) ** 0.5).softmax(0) @ c)
                for one, k, v in zip(q, k_up, v_up, strict=True)
            ]
        ),
        lambda q, c, k_up, v_up: torch.einsum(
            "hr,hvr->hv",
            F.scaled_dot_product_attention(
                (q[..., None] * k_up).sum(1), c, c, scale=q.shape[1] ** -0.5
            ),
            v_up,
        ),
    ],
    "chunk_mask": [
        lambda n, c: torch.tensor([[i - i % c <= j <= i for j in range(n)] for i in range(n)]),
        lambda n, c: torch.block_diag(*[torch.ones(c, c).tril()] * n)[:n, :n].bool(),
    ],
    "yarn_frequencies": [
        lambda f, s, a, b: torch.tensor(
            [x + (x / s - x) * min(1, max(0, (i - a) / (b - a))) for i, x in enumerate(f)]
        ),
        lambda f, s, a, b: torch.cat(
            [f[:a], f[a : b + 1] * torch.linspace(1, 1 / s, b - a + 1), f[b + 1 :] / s]
        ),
    ],
    "keep_agreed": [
        lambda g, p: max((p[: n + 1] for n in range(len(p)) if g[:n] == p[:n]), key=len),
        lambda g, p: p[: [a == b for a, b in zip([*g, None], p, strict=True)].index(False) + 1],
    ],
    "look_up": [
        lambda ids, n, c: {
            tuple(ids[end - n : end]): ids[end : end + c] for end in range(n, len(ids))
        }.get(tuple(ids[-n:]), []),
        lambda ids, n, c: (
            ids[at + n :][:c]
            if (at := (text := "".join(map(chr, ids)))[:-1].rfind(text[-n:])) >= 0
            else []
        ),
    ],
    "after_the_rule": [
        lambda p, q, g: torch.lerp(
            F.normalize((p - q).relu(), p=1, dim=0),
            torch.eye(len(p))[g],
            min(1.0, float(p[g] / q[g])),
        ),
        lambda p, q, g: (
            ((low := p.minimum(q)).diag()[g] + (q - low)[g] * (p - low) / (1 - low.sum())) / q[g]
        ),
    ],
    "start_steps": [
        lambda lengths, slots: reduce(
            lambda starts, _: [
                *starts,
                sorted([0] * slots + [a + n for a, n in zip(starts, lengths, strict=False)])[
                    -slots
                ],
            ],
            lengths,
            [],
        ),
        lambda lengths, slots: [
            free[0]
            for free in itertools.accumulate(
                lengths[:-1], lambda f, n: sorted([f[0] + n, *f[1:]]), initial=[0] * slots
            )
        ],
    ],
    "round_in_groups": [
        lambda w, g: torch.cat(
            [(7 * p / (m := p.abs().amax(1, True))).round() * m / 7 for p in w.split(g, dim=1)], 1
        ),
        lambda w, g: (w / (s := F.max_pool1d(w.abs(), g).repeat_interleave(g, 1) / 7)).round() * s,
    ],
}
