"""The checker's end of the worker process. It guards against accidents, and is no sandbox."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from llama_edu.errors import LlamaEduError
from llama_edu.stages.reading import quote

OUT_OF_MEMORY = "Out of memory"
Limits = dict[str, float]  # the "seconds" and the further "bytes" that one trial may take
# Collecting garbage while torch is imported finds none, and takes a seventh of the time.
_START = """import gc; gc.disable()
from llama_edu.stages.worker import main
gc.freeze(); gc.enable(); main()"""


class Worker(ExitStack):
    """Starts on the first question, and again after a question has ended it."""

    def __init__(self, path: Path, source: str, limits: Limits) -> None:
        """`limits` are for importing the file."""
        super().__init__()
        self._path, self._source, self._limits = path, source, limits
        self._process: subprocess.Popen[bytes] | None = None

    def open_file(self) -> str | None:
        """What goes wrong on importing the file, if anything."""
        if self._process is not None:
            return None
        scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="llama-edu-")))
        self._log = scratch / "log"
        settings = {
            "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path if entry),
            "PYTHONIOENCODING": "utf-8",
            "CUDA_VISIBLE_DEVICES": "",  # every machine must reach the same verdict
        }
        with self._log.open("wb") as log:
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START],
                env=os.environ | settings,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.callback(_end, process)
        job = {"source": self._source, "path": str(self._path), "scratch": str(scratch)}
        return self._exchange(job | {"limits": self._limits})

    def ask(self, request: dict[str, Any]) -> str | None:
        return self.open_file() or self._exchange(request)

    def _exchange(self, request: dict[str, Any]) -> str | None:
        process: Any = self._process
        with suppress(OSError):  # it has ended already, and its log says why
            process.stdin.write(json.dumps(request).encode("ascii") + b"\n")
            process.stdin.flush()
        if (answer := process.stdout.readline()).endswith(b"\n"):
            return json.loads(answer)
        process.wait()
        log = self._log.read_text(encoding="utf-8", errors="replace")
        self.close()
        self._process = None
        return self._cause_of_death(log, process.returncode, request["limits"])

    def _cause_of_death(self, log: str, code: int, limits: Limits) -> str:
        if "Timeout (" in log:
            cause = f"It was still running after {limits['seconds']:g} seconds, and was stopped."
            cause += " Look for a loop that never ends."
        elif OUT_OF_MEMORY in log:
            cause = f"It took over {limits['bytes'] / 2**30:.1f} GiB of memory, and was stopped."
            cause += " Look for a loop that never ends, or a wrong size."
        elif "Traceback (" in log:
            raise LlamaEduError(f"The checker itself failed: {log.strip().splitlines()[-1]}")
        else:
            cause = f"It ended Python itself, with exit code {code}."
        name = re.escape(self._path.name.encode("ascii", "backslashreplace").decode())
        lines = re.findall(rf'[/\\]{name}", line (\d+)', log)
        return cause + (quote(self._source, int(lines[0])) if lines else "")


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()
