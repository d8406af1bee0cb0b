"""Explorers for chapter 16."""

from collections.abc import Mapping

from torch import Tensor

from llama_edu.accounting.memory import kv_cache_bytes
from llama_edu.checkpoints.presets import PRESETS
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import long_context

CONTEXTS = [2**p for p in range(10, 21)]


def latent_rank(spectra: Tensor, perplexities: Mapping[int, float]) -> Explorer:
    """`spectra` is each layer's singular values, and `perplexities` is by rank."""
    live, ranks = long_context.rank_cut(spectra.shape[1], perplexities), sorted(perplexities)

    def update(rank: int, layer: int) -> None:
        live(spectra[layer], rank, layer)

    settings = {
        "rank": controls.steps("rank", ranks[-3], ranks),
        "layer": controls.slider("show layer", len(spectra) // 2, 0, len(spectra) - 1),
    }
    return Explorer(live, update, settings)


def cache_growth() -> Explorer:
    """DeepSeek-V3's layers and heads, with each kind of attention."""
    live, latent = long_context.cache_growth(CONTEXTS), PRESETS["DeepSeek-V3"]
    mha = latent.replace(attention=None, head_dim=128, n_kv_heads=128)
    gqa = mha.replace(n_kv_heads=8)

    def update(context: int, window: int, every: int) -> None:
        one, whole = gqa.replace(n_layers=1), gqa.n_layers // every if every else 0
        designs = {"MHA, 128 heads": mha, "GQA, 8 KV heads": gqa, "MLA": latent}
        curves = {name: [kv_cache_bytes(a, n) for n in CONTEXTS] for name, a in designs.items()}
        curves["GQA with windows"] = [
            whole * kv_cache_bytes(one, n)
            + (gqa.n_layers - whole) * kv_cache_bytes(one, min(n, window))
            for n in CONTEXTS
        ]
        live(curves, CONTEXTS.index(context))

    settings = {
        "context": controls.steps("context", 2**17, CONTEXTS),
        "window": controls.steps("window", 8192, CONTEXTS[:5]),
        "every": controls.menu(
            "global layers", {2: "every second", 4: "every fourth", 6: "every sixth", 0: "none"}, 4
        ),
    }
    return Explorer(live, update, settings)
