"""Ask a server again when that may help, and give up in good time when it can't."""

import queue
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

LONGEST_PAUSE_SECONDS = 30  # that a busy server may ask for
_PAUSES_IF_BUSY = (0.25, 0.5, 1, 2, 4)
_PAUSES_IF_BROKEN = (0.1, 0.4)  # with no network at all, every try fails at once
Answer = TypeVar("Answer")


def status_of(error: BaseException) -> int | None:
    """The HTTP client's errors share no base class across versions of huggingface_hub."""
    return getattr(getattr(error, "response", None), "status_code", None)


def ask_patiently(question: Callable[[], Answer], seconds: float) -> Answer:
    deadline, failures = time.monotonic() + seconds, 0
    while True:
        try:
            return _first_answer(question, deadline)
        except Exception as error:
            status = status_of(error)
            is_busy = status is not None and (status in (408, 429) or status >= 500)
            pauses = _PAUSES_IF_BUSY if is_busy else _PAUSES_IF_BROKEN if status is None else ()
            if failures >= len(pauses):
                raise
            pause, asked_for = pauses[failures], _retry_after(error)
            if failures == 0 and pause < asked_for <= LONGEST_PAUSE_SECONDS:
                deadline += asked_for
            if time.monotonic() + max(pause, asked_for) >= deadline:
                raise
            time.sleep(max(pause, asked_for))
            failures += 1


def _first_answer(question: Callable[[], Answer], deadline: float) -> Answer:
    """In threads, because name look-ups obey no time-out. A request that is slow may also be lost,
    so a second one goes out beside it."""
    answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def ask() -> None:
        try:
            answers.put(question())
        except Exception as error:
            answers.put(error)

    for share in (1 / 3, 1):
        threading.Thread(target=ask, daemon=True).start()
        try:
            answer = answers.get(timeout=max(0, deadline - time.monotonic()) * share)
        except queue.Empty:
            continue
        if isinstance(answer, Exception):
            raise answer
        return answer  # type: ignore[no-any-return]
    raise TimeoutError("no answer")


def _retry_after(error: Exception) -> int:
    seconds = getattr(getattr(error, "response", None), "headers", {}).get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0
