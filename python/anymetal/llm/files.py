"""Finds the files of a model or a tokenizer, on disk or on the Hugging Face Hub."""

import json
import os
import re
from pathlib import Path
from typing import Any, Protocol

from anymetal.errors import ArgumentError, FormatError
from anymetal.llm.hub import HubRepository

Location = str | os.PathLike[str]

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIXES = {".gguf", ".json", ".safetensors"}


class Files(Protocol):
    """A flat set of files. Its `str` names it in messages."""

    def find(self, name: str) -> Path | None:
        """A local path to the file, or None if there is no such file."""


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()  # The tokenizer loads later, perhaps from another working directory.

    def __str__(self) -> str:
        return str(self._path)

    def find(self, name: str) -> Path | None:
        path = self._path / name
        return path if path.is_file() else None


def locate(location: Location) -> Path | HubRepository:
    """What exists on disk wins. Otherwise a string of the form owner/name is a hub id."""
    path = Path(location).expanduser()
    if os.fspath(location) and path.exists():
        return path
    if isinstance(location, str) and _HUB_ID.fullmatch(location) and path.suffix not in _FILE_SUFFIXES:
        return HubRepository(location)
    raise ArgumentError(f"'{location}' is no file or folder, and no hub id of the form owner/name")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise FormatError(f"'{path}': byte {error.start} is not UTF-8") from error
    except OSError as error:
        raise ArgumentError(f"cannot read '{path}': {error.strerror}") from error


def read_json_object(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"'{path}': its JSON is invalid: {error}") from error
    if not isinstance(value, dict):
        raise FormatError(f"'{path}': its JSON must be an object")
    return value


def fetch_checkpoint(files: Files) -> Path:
    """Makes local what the native loader reads, and nothing else. Returns the folder."""
    config = files.find("config.json")
    if config is None:
        raise ArgumentError(f"'{files}' has no config.json; for a GGUF model, download the file and give its path")
    # Before the weights, so that an interrupted download never leaves a model that loads without its end tokens.
    files.find("generation_config.json")
    if files.find("model.safetensors") is None:
        index = files.find("model.safetensors.index.json")
        if index is None:
            raise ArgumentError(f"found neither model.safetensors nor model.safetensors.index.json in '{files}'")
        for shard in _shard_names(index):
            if files.find(shard) is None:
                raise ArgumentError(f"found no {shard} in '{files}', though its index lists that file")
    return config.parent


def _shard_names(index: Path) -> list[str]:
    weight_map = read_json_object(index).get("weight_map")
    if not isinstance(weight_map, dict):
        raise FormatError(f"'{index}': it has no 'weight_map' object")
    for tensor, name in weight_map.items():
        if not isinstance(name, str) or name in {"", ".", ".."} or re.search(r"[/\\\x00-\x1f]", name):
            raise FormatError(f"'{index}': the shard of tensor {tensor!r} must be a file in the model's folder")
    return sorted(set(weight_map.values()))
