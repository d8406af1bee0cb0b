"""What runs in the process that tries a learner's file."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import torch

from llama_edu.answers.errors import trouble_of
from llama_edu.answers.problem import Problem
from llama_edu.answers.process import Limits
from llama_edu.answers.worker import limited
from llama_edu.stages import samples, versions
from llama_edu.stages.catalogue import STAGES
from llama_edu.stages.judging import describe_error, judge
from llama_edu.stages.trials import TRIALS


def serve(job: dict[str, Any], requests: Iterator[dict[str, Any]]) -> Iterator[Problem | None]:
    """First what is wrong with opening the file, then what is wrong with each stage asked for."""
    source, path = job["source"], Path(job["path"])
    try:
        with limited(job["limits"]):
            file = versions.as_module(source, path)
    except BaseException as error:
        yield Problem(describe_error(error, str(path), source), trouble=trouble_of(error))
        return
    yield None
    real, threads = cache(samples.real_sample), torch.get_num_threads()

    def first_problem(id: str, chosen: list[samples.Sample], limits: Limits) -> Problem | None:
        for sample in chosen:
            for trial in TRIALS[id](sample):
                with limited(limits):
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
