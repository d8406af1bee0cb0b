"""The course's model as a plain folder: this is `llama-edu download`."""

import filecmp
import shutil
import warnings
from pathlib import Path

from llama_edu.checkpoints.hf_weights import SINGLE
from llama_edu.checkpoints.hub import HubError, HubRepo
from llama_edu.checkpoints.load import load_model
from llama_edu.checkpoints.staging import replacing_files
from llama_edu.checkpoints.tokenizer import load_tokenizer
from llama_edu.course_model import CHAT_FOLDER, CHAT_MODEL, COURSE_MODEL
from llama_edu.errors import LlamaEduError

FILES = ["config.json", "generation_config.json", "tokenizer_config.json", "tokenizer.json", SINGLE]
NEEDED = ("config.json", "tokenizer.json", SINGLE)


def copy_course_model(folder: Path) -> None:
    """With its Instruct version inside, which only chapter 14 needs."""
    _copy(HubRepo(COURSE_MODEL), folder)
    try:
        _copy(HubRepo(CHAT_MODEL), folder / CHAT_FOLDER)
    except HubError as error:
        warnings.warn(f"Chapter 14 will use the base model for its twin. {error}", stacklevel=2)


def _copy(repo: HubRepo, folder: Path) -> None:
    """The publisher's own files, from the cache if they are there."""
    sources = {}
    for name in FILES:
        if source := repo.fetch(name):
            sources[name] = source
        elif name in NEEDED:
            raise HubError(f"{repo.name} has no {name}, so nothing was saved. {repo.doubt()}")
    for name, source in sources.items():
        if (folder / name).exists() and not filecmp.cmp(source, folder / name, shallow=False):
            raise LlamaEduError(f"{folder} has a different {name}. Choose a new or empty folder.")
    with replacing_files(folder) as new:
        for name, source in sources.items():
            shutil.copyfile(source, new / name)
        load_model(new, device="meta")  # a mirror can hand over a wrong or a cut file
        load_tokenizer(new)
