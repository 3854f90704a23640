"""The packages of the `llm` extra are imported only where they are used, since token ids need none of them."""

import importlib

from anymetal.errors import Error


def require(package: str, purpose: str) -> None:
    """Raises an error that says what to install, unless `package` can be imported."""
    try:
        importlib.import_module(package)
    except ImportError as error:
        raise Error(f"{purpose} needs the package {package}: install it with pip, or anymetal's llm extra") from error
