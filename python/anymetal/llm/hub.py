"""Downloads single files from the Hugging Face Hub, through its standard client and cache."""

from pathlib import Path

from anymetal.errors import ArgumentError, Error
from anymetal.llm._extra import require

_LISTING_SECONDS = 10


class HubRepository:
    """One commit of a repository: the newest, or the cached one if the hub does not serve it."""

    def __init__(self, repository: str) -> None:
        require("huggingface_hub", "loading from the hub")
        from huggingface_hub import errors, model_info

        self._repository = repository
        self._commit: str | None = None
        self._names: set[str] = set()
        self._failure: str | None = None
        try:
            # This request fails at once where a download would retry for minutes.
            self._names = {file.rfilename for file in model_info(repository, timeout=_LISTING_SECONDS).siblings or ()}
        except errors.HFValidationError as error:
            raise ArgumentError(f"'{repository}' is no file or folder, and no valid hub id") from error
        except Exception as error:  # The types of network errors depend on the client's HTTP library.
            self._failure = _explain(error)
            self._names = _cached_names(repository)
            if not self._names:
                raise Error(f"cannot download '{repository}': {self._failure}") from error

    def __str__(self) -> str:
        return self._repository if self._failure is None else f"{self._repository} as cached, since {self._failure}"

    def names(self) -> set[str]:
        return self._names

    def find(self, name: str) -> Path | None:
        path = self._download(name) if self._failure is None else self._cached(name)
        if path is not None:
            # The cache keeps each commit's files in a folder of that name.
            self._commit = path.parents[name.count("/")].name
        return path

    def _cached(self, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self._repository, name, revision=self._commit)
        return Path(path) if isinstance(path, str) else None

    def _download(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download

        if name not in self._names:
            return None
        try:
            return Path(hf_hub_download(self._repository, name, revision=self._commit))
        except Exception as error:
            raise Error(f"cannot download {name} of '{self._repository}': {_explain(error)}") from error


def _cached_names(repository: str) -> set[str]:
    """The client's own scan drops a whole repository for one stray entry."""
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}"
    try:
        snapshot = folder / "snapshots" / (folder / "refs/main").read_text().strip()
        return {path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()}
    except OSError:
        return set()


def _explain(error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return "the model is gated: accept its terms on the hub, then run hf auth login"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "it is no local path, and the hub has no such model or keeps it private"
    detail = str(error).strip().partition("\n")[0] or type(error).__name__
    if isinstance(error, errors.HfHubHTTPError):
        return f"the hub refused ({detail})"
    if isinstance(error, OSError) and error.filename is not None:  # The cache's disk, not the network.
        return detail
    return f"the hub cannot be reached ({detail})"
