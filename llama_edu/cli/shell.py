"""What the commands share."""

import argparse

Options = argparse.Namespace


def as_note(note: object) -> str:
    return f"llama-edu: note: {note}"
