"""A pytest plugin for running the chapters under nbval, in any folder."""

import os
import tempfile
from collections.abc import Generator
from typing import Any

import pytest

from llama_edu_hooks import BROKEN_CLAIM


def pytest_collection_finish(session: pytest.Session) -> None:
    """The kernels must neither read nor write a learner's progress and my_llama.py."""
    if any(item.path.suffix == ".ipynb" for item in session.items):
        work, environment = tempfile.TemporaryDirectory(prefix="llama-edu-"), pytest.MonkeyPatch()
        environment.setenv("LLAMA_EDU_WORK", os.environ.get("LLAMA_EDU_WORK") or work.name)
        session.config.add_cleanup(work.cleanup)
        session.config.add_cleanup(environment.undo)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: Any) -> Generator[None, Any, Any]:
    """A learner gets a calm note where a claim does not hold. A test must fail there, even under
    --nbval-lax, which compares no output."""
    report = yield
    outputs = getattr(item, "test_outputs", None) or []
    texts = (output.get("data", {}).get("text/plain", "") for output in outputs)
    broken = [text for text in texts if text.startswith(BROKEN_CLAIM)]
    if broken and report.when == "call" and report.passed:
        report.outcome, report.longrepr = "failed", "\n".join(broken)
    return report
