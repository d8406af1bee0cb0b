"""Explorers for chapters 11 and 12."""

from torch import Tensor

from llama_edu.accounting.flops import count_flops
from llama_edu.accounting.memory import kv_cache_bytes, weight_bytes
from llama_edu.accounting.parameters import count_parameters
from llama_edu.checkpoints.presets import PRESETS
from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import systems
from llama_edu.model.args import ModelArgs
from llama_edu.parallel.collectives import span
from llama_edu.parallel.sharding import check_world_size

CONTEXT = 4096


def rank_slices() -> Explorer:
    labels = {
        "n_heads": "query heads",
        "n_kv_heads": "KV heads",
        "ffn_dim": "FFN neurons",
        "vocab_size": "vocabulary",
    }
    live = systems.rank_slices(list(labels.values()))

    def update(preset: str, ranks: int, rank: int) -> str:
        args, rank = PRESETS[preset], controls.up_to(settings["rank"], ranks - 1)
        check_world_size(args, ranks)
        spans = {field: span(getattr(args, field), rank, ranks) for field in labels}
        sizes = {field: stop - start for field, (start, stop) in spans.items()}
        mine = args.replace(**sizes, head_dim=args.head_dim)
        shown = {labels[field]: part for field, part in spans.items()}
        live(ranks, rank, shown, weight_bytes(mine), kv_cache_bytes(mine, CONTEXT))
        return f"In float16, with one text of {CONTEXT:,} tokens."

    settings = {
        "preset": controls.menu(
            "model", controls.names(name for name, a in PRESETS.items() if not a.ffn), "Llama-2-70B"
        ),
        "ranks": controls.steps("world size", 4, [1, 2, 3, 4, 8, 16]),
        "rank": controls.slider("rank", 1, 0, 3),
    }
    return Explorer(live, update, settings)


def cost_of_talking() -> Explorer:
    sizes, args, bandwidth = [1, 2, 4, 8], PRESETS["Llama-2-70B"], 2e12
    live = systems.time_per_token(sizes)

    def update(wait: int) -> None:
        reading = [1e3 * weight_bytes(args) / size / bandwidth for size in sizes]
        live(reading, [1e-3 * wait * 2 * args.n_layers if size > 1 else 0 for size in sizes])

    wait = controls.steps("one all-reduce", 20, [5, 10, 20, 50, 100, 200, 500, 1000], "{:,} µs")
    return Explorer(live, update, {"wait": wait})


def roofline(args: ModelArgs, bandwidth: float, peak: float) -> Explorer:
    live, sizes = systems.roofline(bandwidth, peak), {"float32": 4, "bfloat16": 2, "int8": 1}

    def update(tokens: int, weights: str) -> None:
        flops, read = (
            tokens * count_flops(args).total,
            sizes[weights] * count_parameters(args).total,
        )
        live(flops / read, tokens / max(read / bandwidth, flops / peak))

    settings = {
        "tokens": controls.steps("tokens a pass", 1, [2**p for p in range(10)]),
        "weights": controls.menu("weights in", controls.names(sizes)),
    }
    return Explorer(live, update, settings)


def rounding(matrix: Tensor) -> Explorer:
    live = systems.rounding(matrix[0, :48])

    def update(bits: int, scale: str) -> None:
        largest, most = matrix.abs().amax(dim=1, keepdim=True), 2 ** (bits - 1) - 1
        step = (largest if scale == "row" else largest.amax(0, True)) / most
        rounded = (matrix / step.clamp(min=1e-30)).round() * step
        error = float((rounded - matrix).norm() / matrix.norm())
        live(rounded[0, :48], float(step[0]), most, error)

    settings = {
        "bits": controls.slider("bits", 4, 2, 8),
        "scale": controls.menu("one scale for", {"row": "each row", "matrix": "the whole matrix"}),
    }
    return Explorer(live, update, settings)
