"""Which files of a hub model are on disk already."""

import re
from pathlib import Path

from huggingface_hub import constants

_WHOLE = ("model.safetensors", "pytorch_model.bin")
_SHARD = re.compile(r"(model|pytorch_model)-\d+-of-(\d+)\.(safetensors|bin)")


def cached_file(repo_id: str, filename: str) -> Path | None:
    """From the latest revision that is whole. `refs/main` is not enough to go by: it moves as soon
    as any program fetches one file of a newer revision."""
    repo = Path(constants.HF_HUB_CACHE, "models--" + repo_id.replace("/", "--"))
    try:
        revision = (repo / "refs" / "main").read_text(encoding="utf-8").strip()
    except (OSError, ValueError):
        revision = ""
    main = [repo / "snapshots" / revision] if revision else []
    latest_first = sorted(repo.glob("snapshots/*"), key=lambda path: -path.stat().st_mtime)
    whole = [snapshot for snapshot in main + latest_first if _has_model(snapshot)]
    whole.sort(key=lambda snapshot: not (snapshot / "tokenizer.json").is_file())
    paths = (snapshot / filename for snapshot in whole[:1] + main)
    return next((path for path in paths if path.is_file()), None)


def _has_model(snapshot: Path) -> bool:
    names = {path.name for path in snapshot.glob("*") if path.is_file()}
    shards = [match for name in names if (match := _SHARD.fullmatch(name))]
    has_all_shards = any(
        sum(other.groups() == shard.groups() for other in shards) == int(shard[2])
        for shard in shards
    )
    return "config.json" in names and (has_all_shards or not names.isdisjoint(_WHOLE))
