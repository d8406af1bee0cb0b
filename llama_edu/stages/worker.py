"""The process that runs a learner's file. It answers each line of JSON with one.

It does not try to recover from an endless loop, a crash or a flood of memory. It writes where the
code was to stderr and ends, and the checker starts another.
"""

import faulthandler
import json
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch

from llama_edu.stages import samples, versions
from llama_edu.stages.catalogue import STAGES
from llama_edu.stages.judging import describe_error, judge
from llama_edu.stages.process import OUT_OF_MEMORY, Limits
from llama_edu.stages.trials import TRIALS


def serve(job: dict[str, Any], requests: Iterator[dict[str, Any]]) -> Iterator[str | None]:
    """First what is wrong with opening the file, then what is wrong with each stage asked for."""
    source, path = job["source"], Path(job["path"])
    try:
        with _limited(job["limits"]):
            file = versions.as_module(source, path)
    except BaseException as error:
        yield describe_error(error, str(path), source)
        return
    yield None
    real, threads = cache(samples.real_sample), torch.get_num_threads()

    def first_problem(id: str, chosen: list[samples.Sample], limits: Limits) -> str | None:
        for sample in chosen:
            for trial in TRIALS[id](sample):
                with _limited(limits):
                    if problem := judge(STAGES[id], trial, file, source, sample.is_small):
                        return problem
        return None

    for request in requests:
        if "name" in request:
            torch.set_num_threads(threads)
            chosen = [real(request["name"], Path(request["folder"]))]
        else:
            torch.set_num_threads(1)  # waking a second costs more than these sizes take
            chosen = samples.small_samples(Path(job["scratch"]), request["id"])
        yield first_problem(request["id"], chosen, request["limits"])


@contextmanager
def _limited(limits: Limits) -> Iterator[None]:
    """faulthandler's timer runs outside Python, so it also ends a loop that never lets go."""
    process, done = psutil.Process(), threading.Event()
    most = process.memory_info().rss + limits["bytes"]

    def watch_memory() -> None:
        while not done.wait(0.05):
            if process.memory_info().rss > most:
                os.write(2, f"{OUT_OF_MEMORY}\n".encode())
                faulthandler.dump_traceback(2)
                os._exit(1)

    threading.Thread(target=watch_memory, daemon=True).start()
    faulthandler.dump_traceback_later(limits["seconds"], exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
        done.set()


def main() -> None:
    # The learner's input() and print() must not meet our two pipes.
    with open(os.dup(0), encoding="ascii") as lines, open(os.dup(1), "w", encoding="ascii") as out:
        nowhere = os.open(os.devnull, os.O_RDWR)
        os.dup2(nowhere, 0)
        os.dup2(nowhere, 1)
        sys.stderr = sys.stdout
        faulthandler.enable(2)
        warnings.simplefilter("ignore")
        requests = map(json.loads, lines)
        for problem in serve(next(requests), requests):
            print(json.dumps(problem), file=out, flush=True)
