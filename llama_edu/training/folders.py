"""The folder that a run writes to: one run at a time, and never over someone's files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from llama_edu.checkpoints.staging import LOCK, STAGE, holding
from llama_edu.errors import LlamaEduError

RUN_LOCK = ".training.lock"


@contextmanager
def claiming(folder: Path) -> Iterator[None]:
    """One run to a folder. A folder that was made for a run that is then refused does not stay."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with ExitStack() as stack:
            try:
                stack.enter_context(holding(folder / RUN_LOCK, timeout=0))
            except Timeout:
                raise LlamaEduError(
                    f"Another run is training in {folder} now. Let it finish, or choose another "
                    "folder."
                ) from None
            except OSError as error:
                raise LlamaEduError(
                    f"{folder} is not an empty folder that you may write to ({error.strerror}). "
                    "Choose a new or empty one."
                ) from None
            yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


def require_ready(folder: Path, holds_a_run: bool, resume: bool) -> None:
    if resume and not holds_a_run:
        raise LlamaEduError(f"{folder} holds no run to resume. Leave out --resume to start one.")
    if holds_a_run and not resume:
        raise LlamaEduError(
            f"{folder} holds an earlier run. Add --resume, or choose another folder."
        )
    ours = (STAGE, LOCK, RUN_LOCK, ".finetune_state.safetensors.partial")  # a kill leaves these
    if not resume and any(path.name not in ours for path in folder.iterdir()):
        raise LlamaEduError(f"{folder} is not an empty folder. Choose a new or empty one.")


def require_more_steps(folder: Path, done: int, steps: int) -> None:
    if steps < done:
        raise LlamaEduError(
            f"The run in {folder} has done {done} steps already. "
            "--steps is the total, so give a larger one."
        )
