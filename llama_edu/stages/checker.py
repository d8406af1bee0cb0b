"""From a learner's file to a verdict on each stage: this is `llama-edu check`."""

import json
import re
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import torch

from llama_edu.accounting.memory import weight_bytes
from llama_edu.answers.problem import MARKS
from llama_edu.answers.process import Confinement, Worker
from llama_edu.checkpoints.config import find_config
from llama_edu.checkpoints.files import MIB, decode_text, read_bytes, read_json
from llama_edu.checkpoints.hf_weights import SINGLE
from llama_edu.checkpoints.sources import BUNDLED, BUNDLED_MODEL, locate
from llama_edu.errors import LlamaEduError
from llama_edu.model.args import ModelArgs
from llama_edu.stages.catalogue import STAGES, Verdict
from llama_edu.stages.reading import first_look, quote

SMALL_LIMITS = {"seconds": 10.0, "bytes": 2.0**30}
REAL_LIMITS = {"seconds": 90.0, "bytes": 2.0**32}
MAX_REAL_BYTES = 2**30  # of weights in float32; the worker holds up to three copies
_EXTRAS = {
    "rope_scaling": "scaled RoPE",
    "qkv_bias": "biases",
    "out_bias": "biases",
    "ffn_bias": "biases",
    "qk_norm": "norms on q and k",
    "sliding_window": "a sliding window",
    "attention": "another kind of attention",
    "ffn": "experts",
}
_CONFIG_KEYS = """num_key_value_heads rms_norm_eps rope_theta max_position_embeddings
    tie_word_embeddings""".split()


def read_source(path: Path) -> str:
    if path.suffix == ".ipynb":
        raise LlamaEduError(f"{path} is a notebook. Pass the my_llama.py that is beside it.")
    if not path.exists():
        raise LlamaEduError(
            f"There is no {path}. Chapter 2 ends by making my_llama.py, beside the notebooks."
        )
    return decode_text(read_bytes(path, MIB), str(path))


def check_source(
    source: str,
    path: Path,
    wanted: Collection[str] = tuple(STAGES),
    real_model: Callable[[], str] | None = None,
    confinement: Confinement | None = None,
) -> list[Verdict]:
    """The verdicts on the `wanted` stages and on all that they need, in the course's order.

    `real_model` gives the source of real weights, and is asked only if a wanted stage gets that
    far. Without it, there are only the small sizes.
    """
    verdicts, needed = first_look(source), {id for last in wanted for id in _with_needs(last)}
    real = cache(lambda: _plain_weights(real_model()) if real_model else {})
    job = {"source": source, "path": str(path.resolve()), "limits": SMALL_LIMITS}
    locate_line = partial(_line_in_traceback, source, path.resolve())
    with Worker("llama_edu.stages.worker", job, locate_line, confinement) as worker:
        unopened = cache(worker.open_job)
        for id in (id for id in STAGES if id in needed):
            if id in verdicts:
                continue
            if unmet := next((n for n in STAGES[id].needs if verdicts[n].status != "passed"), None):
                root = verdicts[unmet].waits_for or unmet
                verdicts[id] = Verdict(id, "not attempted", f"It waits for stage `{root}`.", root)
                continue
            tried = "small odd sizes"
            problem = unopened() or worker.ask({"id": id, "limits": SMALL_LIMITS})
            if not problem and id in wanted and real():
                tried += f", and on the weights of {real()['name']}"
                problem = worker.ask({"id": id, "limits": REAL_LIMITS} | real())
            passed = Verdict(id, "passed", f"It is right on {tried}.")
            verdicts[id] = _failed(id, problem) if problem else passed
    return [verdicts[id] for id in STAGES if id in needed]


def _failed(id: str, problem: object) -> Verdict:
    match problem:
        case [str(message), str(mistake), str(trouble)]:
            return Verdict(id, "failed", message, mistake=mistake, trouble=trouble)
    return Verdict(id, "failed", str(problem), trouble="tampered")  # the file wrote to our pipe


def _line_in_traceback(source: str, path: Path, log: str) -> str:
    name = re.escape(path.name.encode("ascii", "backslashreplace").decode())
    lines = re.findall(rf'[/\\]{name}", line (\d+)', log)
    return quote(source, int(lines[0])) if lines else ""


def _with_needs(id: str) -> Iterator[str]:
    yield id
    for need in STAGES[id].needs:
        yield from _with_needs(need)


def beyond_the_stages(args: ModelArgs) -> str | None:
    """What this model has that the nine stages do not ask for."""
    return next((feature for field, feature in _EXTRAS.items() if getattr(args, field)), None)


def is_plain_folder(source: str) -> bool:
    """Whether a file that passes every stage is sure to load this model."""
    location = locate(source)
    config = location.cached("config.json")
    if config is None or location.cached(SINGLE) is None:
        return False
    has_keys = read_json(config).keys() >= set(_CONFIG_KEYS)
    return has_keys and not beyond_the_stages(find_config(source).args)


def _plain_weights(source: str) -> dict[str, str]:
    """The bundled model stands in for one that is too large, or more than a plain Llama."""
    if source != BUNDLED_MODEL and is_plain_folder(source):
        fits = weight_bytes(find_config(source).args, torch.float32) <= MAX_REAL_BYTES
        if fits and (weights := locate(source).cached(SINGLE)):
            return {"name": source, "folder": str(weights.parent)}
    return {"name": "the small bundled model", "folder": str(BUNDLED / BUNDLED_MODEL)}


def as_json(verdicts: Sequence[Verdict]) -> str:
    stages = [{"id": v.id, "status": v.status, "message": v.message} for v in verdicts]
    return json.dumps({"stages": stages}, indent=2)


def as_text(verdicts: Sequence[Verdict]) -> str:
    lines: list[str] = []
    said: dict[str, str] = {}
    for verdict in verdicts:
        message = verdict.message
        if verdict.status == "failed" and said.setdefault(message, verdict.id) != verdict.id:
            message = f"As for `{said[message]}`."
        first, _, rest = message.partition("\n")
        lines.append(f"{MARKS[verdict.status]} {verdict.id}: {verdict.status}. {first}")
        if rest:
            lines.append(textwrap.indent(rest, "  ") + "\n")
    passed = sum(verdict.status == "passed" for verdict in verdicts)
    return "\n".join([*lines, f"{passed} of {len(verdicts)} stages passed."])
