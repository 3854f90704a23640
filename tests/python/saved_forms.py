"""The ways in which editors and systems save one text."""

import pytest

AWKWARD_FOLDER = "Mes données (2)"

_FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "no-final-newline": lambda text: text.rstrip("\n").encode(),
    "all": lambda text: text.rstrip("\n").replace("\n", "\r\n").encode("utf-8-sig"),
}

# Gives a test `save`, which turns a text into a file's bytes.
each_saved_form = pytest.mark.parametrize("save", _FORMS.values(), ids=_FORMS)
