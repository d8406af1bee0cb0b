"""What to type in a terminal to run `llama-edu`."""

import shutil
import sys


def own_command(*, anywhere: bool = False) -> str:
    """After start.py, the command is in an environment that no terminal has activated. A kernel's
    PATH is not the terminal's, so a notebook asks for the form that works `anywhere`."""
    if not anywhere and shutil.which("llama-edu"):
        return "llama-edu"
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"{python} -m llama_edu"
