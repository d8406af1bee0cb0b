"""The files of the first release, from this clone's history."""

import io
import subprocess
import zipfile
from pathlib import Path

COMMIT = "56b4662"


def unpack(folder: Path, *paths: str) -> Path:
    command = ["git", "archive", "--format=zip", COMMIT, *paths]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"This clone lacks commit {COMMIT}. Run: git fetch --unshallow")
    zipfile.ZipFile(io.BytesIO(done.stdout)).extractall(folder)
    return folder
