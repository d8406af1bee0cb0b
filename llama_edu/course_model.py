"""Which model the chapters run on."""

import os

COURSE_MODEL = "HuggingFaceTB/SmolLM2-135M"


def chosen_model() -> str:
    return os.environ.get("LLAMA_EDU_MODEL", "").strip() or COURSE_MODEL
