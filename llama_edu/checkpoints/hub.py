"""A model on the Hugging Face hub. A cached file is used without touching the network."""

import errno
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub import errors as hf_errors

from llama_edu.checkpoints.hub_cache import cached_file
from llama_edu.checkpoints.patience import ask_patiently, status_of
from llama_edu.errors import LlamaEduError

DEADLINE_SECONDS = 13  # for an answer. A slow hub takes 12, and a chapter must start within 15.
SLOW_SECONDS = 60  # allowed for each step of a download, once the hub has answered
_PROXY_SETTINGS = ("all_proxy", "https_proxy", "http_proxy")
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


class HubError(LlamaEduError):
    """The hub did not answer, or did not hand over the file."""


class HubRepo:
    def __init__(self, repo_id: str) -> None:
        self.name = repo_id
        # huggingface_hub reads HF_ENDPOINT once, at import: too early for a notebook's next cell.
        self._endpoint = os.environ.get("HF_ENDPOINT", "").strip().rstrip("/") or constants.ENDPOINT
        self._host = self._endpoint.rpartition("@")[2].rpartition("://")[2]  # without a password
        self._is_mirror = self._host != "huggingface.co"
        self._token: bool | None = None  # the user's, if there is one

    def cached(self, filename: str) -> Path | None:
        return cached_file(self.name, filename)

    def fetch(self, filename: str, max_bytes: int | None = None) -> Path | None:
        """The file's path, after downloading it if need be. None if the model has no such file."""
        if path := self.cached(filename):
            return path
        with self._explaining(filename):
            size = self._size(filename)
        if size is None:
            return None
        if max_bytes is not None and size > max_bytes:
            raise LlamaEduError(f"{self.name}/{filename} is over {max_bytes:,} bytes, the limit.")
        with self._explaining(filename), self._download_settings():
            downloaded = hf.hf_hub_download(
                self.name,
                filename,
                endpoint=self._endpoint,
                token=self._token,
                etag_timeout=SLOW_SECONDS,
            )
        return Path(downloaded)

    def listing(self) -> list[str]:
        """For messages only, since not every mirror has one."""
        with suppress(Exception):
            api = hf.HfApi(self._endpoint, token=self._token)
            return ask_patiently(lambda: api.list_repo_files(self.name), DEADLINE_SECONDS)
        return []

    def doubt(self) -> str:
        """What to do about a file that the hub says is not there."""
        if self._is_mirror:
            return f"So says the mirror {self._host} (HTTP 404): try another in HF_ENDPOINT."
        return "So says the hub (HTTP 404): check that this is a whole model."

    def _size(self, filename: str) -> int | None:
        url = hf.hf_hub_url(self.name, filename, endpoint=self._endpoint)
        try:
            facts = ask_patiently(
                lambda: hf.get_hf_file_metadata(url, self._token, SLOW_SECONDS), DEADLINE_SECONDS
            )
        except Exception as error:
            status = status_of(error)
            if status == 404 and not isinstance(error, hf_errors.RepositoryNotFoundError):
                return None
            if status != 401 or self._token is False or not hf.get_token():
                raise
            self._token = False  # an expired token is refused even where none is needed
            size = self._size(filename)
            warnings.warn(
                "The hub refused your token, so it was left out. Renew it with `hf auth login`.",
                stacklevel=1,
            )
            return size
        return facts.size or 0

    @contextmanager
    def _download_settings(self) -> Iterator[None]:
        """Xet fetches large files from the hub's own servers, past any mirror."""
        before = constants.HF_HUB_DISABLE_XET, constants.HF_HUB_DOWNLOAD_TIMEOUT
        constants.HF_HUB_DISABLE_XET = before[0] or self._is_mirror
        constants.HF_HUB_DOWNLOAD_TIMEOUT = max(before[1], SLOW_SECONDS)
        try:
            yield
        finally:
            constants.HF_HUB_DISABLE_XET, constants.HF_HUB_DOWNLOAD_TIMEOUT = before

    @contextmanager
    def _explaining(self, filename: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            hf.close_session()  # so that the next try reads the proxy settings afresh
            is_wrapped = isinstance(error, hf_errors.LocalEntryNotFoundError) and error.__cause__
            raise self._explain(is_wrapped or error, filename) from None

    def _explain(self, error: BaseException, filename: str) -> LlamaEduError:
        status, failed = status_of(error), f"Can't download {self.name}/{filename}:"
        other_ways = (
            "Set HF_ENDPOINT to a mirror, or pass the path of a local folder that holds the model."
        )
        if isinstance(error, hf_errors.GatedRepoError):
            return HubError(
                f"{self.name} is gated. Ask for access at https://huggingface.co/{self.name}, "
                "then run `hf auth login` or set HF_TOKEN."
            )
        if status in (401, 403, 404):
            return HubError(
                f"{self._host} has no model {self.name!r} that you may read (HTTP {status}), and "
                "no such folder exists. Check the spelling; for a private or gated model, get "
                "access and run `hf auth login`."
            )
        if status is not None:
            trouble = "is limiting requests" if status == 429 else "has a fault"
            return HubError(
                f"{failed} {self._host} {trouble} (HTTP {status}). Try again in a few minutes. "
                + other_ways
            )
        if isinstance(error, hf_errors.OfflineModeIsEnabled):
            return HubError(
                f"{failed} HF_HUB_OFFLINE is set. Start again without it, or pass the path of a "
                "local folder that holds the model."
            )
        if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
            return LlamaEduError(
                f"Can't store {self.name} in {constants.HF_HUB_CACHE}: {error.strerror}. "
                "Start again with HF_HOME set to a writable folder with room."
            )
        if problem := _unusable_proxy():
            return HubError(f"{failed} {problem}")
        if isinstance(error, hf_errors.FileMetadataError):
            return HubError(
                f"{failed} what answers at {self._host} is not a model hub. If this network has a "
                f"sign-in page, open a browser first. {other_ways}"
            )
        cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(": .")
        return HubError(
            f"Can't reach the model hub at {self._host} to download {self.name}/{filename} "
            f"({cause}). {other_ways}"
        )


def _unusable_proxy() -> str | None:
    for name, value in os.environ.items():
        scheme, has_scheme, _ = value.lower().partition("://")
        if name.lower() in _PROXY_SETTINGS and has_scheme and scheme not in _PROXY_SCHEMES:
            return (
                f"{name} starts with {scheme}://, a kind of proxy that the downloader does not "
                "know. Change that to socks5:// or http://, or unset it."
            )
    return None
