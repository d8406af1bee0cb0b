"""Which model the chapters run on."""

import os

COURSE_MODEL = "HuggingFaceTB/SmolLM2-135M"
CHAT_MODEL = f"{COURSE_MODEL}-Instruct"  # for chapter 14
CHAT_FOLDER = "instruct"  # where `download` puts it, inside the course model's folder


def chosen_model() -> str:
    return os.environ.get("LLAMA_EDU_MODEL", "").strip() or COURSE_MODEL
