"""Explorers for chapter 17."""

from collections.abc import Sequence

from llama_edu.course.explorers import controls
from llama_edu.course.explorers.explorer import Explorer
from llama_edu.course.figures import serving

LONGEST_DRAFT, BEST_RATE = 16, 0.95
LENGTHS = [6, 32, 5, 9, 24, 4, 7, 12, 5, 28, 8, 4]


def _tokens_a_pass(right: float, guesses: int) -> float:
    return sum(right**n for n in range(guesses + 1))


def speed_up(extra: float = 0.07) -> Explorer:
    """`extra` is what one more token adds to a pass, as a share of a pass over one."""
    lengths = range(LONGEST_DRAFT + 1)
    fastest = max(_tokens_a_pass(BEST_RATE, n) / (1 + n * extra) for n in lengths)
    live = serving.speed_up(LONGEST_DRAFT, max(2, fastest))

    def update(right: float, length: int, cost: float) -> None:
        gains = [_tokens_a_pass(right, guesses) for guesses in lengths]
        live(gains, [1 + guesses * (extra + cost) for guesses in lengths], length)

    settings = {
        "right": controls.slider("acceptance", 0.8, 0.0, BEST_RATE, 0.05),
        "length": controls.slider("guesses", 4, 0, LONGEST_DRAFT),
        "cost": controls.slider("cost of a guess", 0.05, 0.0, 1.0, 0.05),
    }
    return Explorer(live, update, settings)


def _plan(lengths: Sequence[int], slots: int, is_static: bool) -> list[tuple[int, int, int]]:
    free, plan = [0] * slots, []
    for number, length in enumerate(lengths):
        if is_static and number % slots == 0:
            free = [max(free)] * slots
        slot = free.index(min(free))
        plan.append((slot, free[slot], length))
        free[slot] += length
    return plan


def batch_timeline(lengths: Sequence[int] = LENGTHS) -> Explorer:
    """`lengths` is the number of passes that each request needs."""
    queues = {
        "given": lengths,
        "equal": [round(sum(lengths) / len(lengths))] * len(lengths),
        "sorted": sorted(lengths),
    }
    ends = [start + n for queue in queues.values() for _, start, n in _plan(queue, 2, True)]
    live = serving.timeline(["Static", "Continuous"], max(ends) + 1)

    def update(slots: int, queue: str) -> None:
        live([_plan(queues[queue], slots, is_static) for is_static in (True, False)], slots)

    labels = {"given": "as they come", "equal": "all equally long", "sorted": "shortest first"}
    settings = {
        "slots": controls.slider("slots", 4, 2, 8),
        "queue": controls.menu("requests", labels),
    }
    return Explorer(live, update, settings)
