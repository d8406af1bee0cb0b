"""Replace several files of a folder as one step, leaving its other files alone.

The writer holds the folder's lock, and writes the new files to .saving/new. Then config.json and
the other old files move to .saving/old, and the new ones move in, config.json last. So the folder
has a config.json only while its files belong together, and a save that was cut short can be undone.

A reader needs no lock, and no right to write: if config.json is the same file after its reading as
before, no save came between.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from llama_edu.errors import LlamaEduError

STAGE, LOCK, LAST = ".saving", ".saving.lock", "config.json"
WAIT_SECONDS = 600  # for another process's save
MOVE_SECONDS = 5  # far more than moving the files takes
OPEN_FILES_CANNOT_MOVE = os.name == "nt"
Result = TypeVar("Result")


@contextmanager
def holding(path: Path, timeout: float) -> Iterator[None]:
    """A lock that the system frees if its process dies. Raises filelock.Timeout."""
    with FileLock(path).acquire(timeout, poll_interval=0.005):
        try:
            yield
        finally:
            # Safe while it is held: filelock tries again when it has locked a deleted file.
            with suppress(OSError):
                path.unlink()


@contextmanager
def replacing_files(folder: Path, obsolete: Iterable[str] = ()) -> Iterator[Path]:
    """Yields an empty folder to write into. Its files must include config.json. `obsolete` has
    glob patterns for old files that must not outlive the save."""
    stage = folder / STAGE
    try:
        with holding(folder / LOCK, WAIT_SECONDS):
            _clear_stage(folder)
            try:
                for part in ("new", "old", "added"):
                    (stage / part).mkdir(parents=True)
                yield stage / "new"
                _move_in(folder, {old.name for name in obsolete for old in folder.glob(name)})
            finally:
                _clear_stage(folder)  # if this fails too, the old files stay for the next try
    except Timeout:
        raise _busy(folder) from None


def read_whole(folder: Path, read: Callable[[], Result]) -> Result:
    """What `read` gives while the folder's files all belong to one save. It may be called again."""
    started = time.monotonic()
    while True:
        if (before := _version(folder)) is not None:
            try:
                result = read()
                if _version(folder) == before:
                    return result
            except Exception:
                if _version(folder) == before:
                    raise
        # A save came between, is under way, or was killed. Only the lock tells which.
        is_held = False
        try:
            with holding(folder / LOCK, timeout=0.05):
                _clear_stage(folder)
                is_held = True
                return read()
        except Timeout:
            if time.monotonic() - started > WAIT_SECONDS:
                raise _busy(folder) from None
        except OSError as error:
            if is_held:
                raise
            if before is None and time.monotonic() - started > MOVE_SECONDS:
                raise LlamaEduError(
                    f"A save to {folder} was cut short, and can't be undone from here "
                    f"({error.strerror}). Copy the folder, with its hidden {STAGE}, to where you "
                    "may write, and load the copy."
                ) from None
            time.sleep(0.05)


def _version(folder: Path) -> tuple[int, ...] | None:
    """It changes with every save, and is None in the middle of one."""
    try:
        facts = (folder / LAST).stat()
    except OSError:
        return None if os.path.isdir(folder / STAGE) else ()
    return facts.st_ino, facts.st_mtime_ns, facts.st_ctime_ns


def _move_in(folder: Path, obsolete: set[str]) -> None:
    stage = folder / STAGE
    names = {path.name for path in (stage / "new").iterdir()}
    for name in names:
        shutil.copymode(stage / "new" / LAST, stage / "new" / name)  # safetensors' are private
        with (stage / "new" / name).open("rb+") as file:
            os.fsync(file.fileno())
        if not os.path.lexists(folder / name):
            (stage / "added" / name).touch()
    for name in sorted(names | obsolete, key=lambda name: name != LAST):
        if os.path.lexists(folder / name):
            _move(folder / name, stage / "old" / name)
    for name in sorted(names, key=lambda name: name == LAST):
        _move(stage / "new" / name, folder / name)


def _move(source: Path, target: Path) -> None:
    """On Windows, a reader or a virus scanner can hold a file for a moment."""
    deadline = time.monotonic() + (MOVE_SECONDS if OPEN_FILES_CANNOT_MOVE else 0)
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.01)
    os.replace(source, target)


def _clear_stage(folder: Path) -> None:
    """Undoes a save that did not get to its end. Only the lock's holder may."""
    stage = folder / STAGE
    if not (folder / LAST).exists() and (stage / "added").is_dir() and (stage / "old").is_dir():
        for marker in list((stage / "added").iterdir()):
            (folder / marker.name).unlink(missing_ok=True)
            marker.unlink()
        for path in sorted((stage / "old").iterdir(), key=lambda path: path.name == LAST):
            shutil.move(path, folder / path.name)
    shutil.rmtree(stage, ignore_errors=True)


def _busy(folder: Path) -> LlamaEduError:
    return LlamaEduError(
        f"Another process has been saving to {folder} for {WAIT_SECONDS} s. Let it finish, or "
        "stop it: the earlier model is kept either way."
    )
