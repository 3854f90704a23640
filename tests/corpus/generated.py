"""The MSL that tinygrad, TVM and IREE generate, kept in build/corpus/generated.

A project is imported only to fill its folder, so a copy of the folders serves a machine without the `corpus` extra.
Delete a folder after changing its generator or its pin.
"""

import importlib
import json
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "build" / "corpus" / "generated"
PROJECTS = ("tinygrad", "tvm", "iree")


def generated_sources():
    """Yields (project, name, MSL) for each kernel of a small transformer and a small convolutional network."""
    for project in PROJECTS:
        for path in sorted(_folder(project).glob("*.metal")):
            yield project, path.stem, path.read_text()


def runnable_kernel(project, name):
    """The MSL of a function that TVM or IREE compiles to one kernel, and how the project's own host would launch it.

    The launch has `kernel`, `groups`, `group_size`, the `tensors` (a shape and a type for each input, then the result)
    and `bindings` (for each of the kernel's buffers, an index into `tensors`).
    """
    path = _folder(project) / "runnable" / f"{name}.metal"
    return path.read_text(), json.loads(path.with_suffix(".json").read_text())


def _folder(project):
    folder = FOLDER / project
    if not folder.exists():
        generator = importlib.import_module(f"generated_{project}")
        FOLDER.mkdir(parents=True, exist_ok=True)
        # Filled aside, so that the folder appears whole or not at all.
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            draft = Path(scratch) / project
            _fill(draft, generator)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another process was faster.
                    raise
    return folder


def _fill(folder, generator):
    folder.mkdir()
    seen = set()
    for name, source in generator.model_kernels():
        if source not in seen:
            seen.add(source)
            with (folder / f"{name}.metal").open("x") as file:
                file.write(source)
    for name, source, launch in getattr(generator, "runnable_kernels", tuple)():
        path = folder / "runnable" / f"{name}.metal"
        path.parent.mkdir(exist_ok=True)
        path.write_text(source)
        path.with_suffix(".json").write_text(json.dumps(launch))
