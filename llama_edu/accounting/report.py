"""All the accounting for one model, as data and as text: this is `llama-edu params`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch

from llama_edu.accounting.differences import differences
from llama_edu.accounting.flops import count_flops
from llama_edu.accounting.memory import format_bytes, kv_cache_bytes, weight_bytes
from llama_edu.accounting.parameters import count_parameters
from llama_edu.errors import LlamaEduError, require_int
from llama_edu.model.args import ModelArgs

MAX_COUNT = 2**40


def figures(
    args: ModelArgs, context: int, batch: int, dtype: torch.dtype, assumptions: Sequence[str]
) -> dict[str, Any]:
    for name, value in (("context", context), ("batch", batch)):
        require_int(name, value)
        if value > MAX_COUNT:
            raise LlamaEduError(f"{name} is absurdly large: the limit is {MAX_COUNT:,}.")
    count, notes = count_parameters(args), list(assumptions)
    reach = args.sliding_window or getattr(args.attention, "chunk", context)
    if context > reach:
        notes.append(
            f"Cache and FLOPs cover the whole context. An engine that drops what is outside the "
            f"sliding window or the chunk ({reach:,} tokens) needs less."
        )
    return {
        "total": count.total,
        "active": count.active,
        "breakdown": asdict(count),
        "dtype": str(dtype).removeprefix("torch."),
        "context": context,
        "batch": batch,
        "weight_bytes": weight_bytes(args, dtype),
        "kv_cache_bytes": kv_cache_bytes(args, context, batch, dtype),
        "flops_per_token": count_flops(args, 1, cached=context - 1).total,
        "differences": differences(args),
        "assumptions": notes,
    }


def as_text(report: dict[str, Any]) -> str:
    total, context = report["total"], report["context"]
    rows = [("Parameters", f"{total:,}", "")]
    for part, count in report["breakdown"].items():
        share = f"{count / total:6.1%}" if count else "tied to the embedding"
        rows.append((f"  {part.replace('_', '-')}", f"{count:,}", share))
    if (active := report["active"]) != total:
        rows.append(("Active per token", f"{active:,}", f"{active / total:6.1%}"))
    rows += [
        ("Weights", format_bytes(report["weight_bytes"]), f"in {report['dtype']}"),
        (
            "KV cache",
            format_bytes(report["kv_cache_bytes"]),
            f"{report['batch']} x {context:,} tokens",
        ),
        ("FLOPs per token", f"{report['flops_per_token']:,}", f"at a context of {context:,}"),
    ]
    lines = [f"{name:<16}{value:>20}   {note}".rstrip() for name, value, note in rows]
    lines += ["Unlike Llama 3:" if report["differences"] else "It is Llama 3's design."]
    lines += [f"  {difference}" for difference in report["differences"]]
    return "\n".join(lines + [f"Note: {note}" for note in report["assumptions"]])
