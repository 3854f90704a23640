"""What speed costs in accuracy: each side's KL divergence from llama.cpp's float32 run of the same weights."""

import importlib
import json
import multiprocessing
import os
import sys
import types
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import real_model
from llama_cpp_build import fetch_source
from numpy.typing import NDArray
from results import Row

import anymetal as am

TOKENS = 1024
BATCHES = {"prefill": 512, "decode": 1}

Logits = NDArray[np.float32]


@dataclass(frozen=True)
class Peer:
    bindings: Path  # The Python package that comes with llama.cpp's source.
    libraries: Path
    threads: int

    def logits(self, model: Path, tokens: list[int], batch: int, device: str, *, exact: bool = False) -> Logits:
        """In a process of its own, since the builds for two devices have the same library names."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(self._run, model, tokens, batch, device, exact).result()

    def _import(self) -> Any:
        """The C interface alone: the rest of the package has dependencies of its own."""
        os.environ["LLAMA_CPP_LIB_PATH"] = str(self.libraries)
        package = sys.modules["llama_cpp"] = types.ModuleType("llama_cpp")
        package.__path__ = [str(self.bindings)]
        return importlib.import_module("llama_cpp.llama_cpp")

    def _run(self, path: Path, tokens: list[int], size: int, device: str, exact: bool) -> Logits:
        os.environ["CUDA_VISIBLE_DEVICES"] = "" if device == "cpu" else device.partition(":")[2]
        llama = self._import()
        silence = llama.llama_log_callback(lambda *_: None)
        llama.llama_log_set(silence, None)
        llama.llama_backend_init()
        loading, running = llama.llama_model_default_params(), llama.llama_context_default_params()
        loading.n_gpu_layers = 0 if device == "cpu" else 999
        running.n_ctx, running.n_threads, running.n_threads_batch = len(tokens), self.threads, self.threads
        if exact:
            running.type_k = running.type_v = llama.GGML_TYPE_F32
            running.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        model = llama.llama_model_load_from_file(bytes(path), loading)
        context = model and llama.llama_init_from_model(model, running)
        if not context:
            raise OSError(f"llama.cpp cannot run '{path}'")
        batch, rows = llama.llama_batch_init(size, 0, 1), []
        batch.n_tokens = size
        for first in range(0, len(tokens), size):
            for i in range(size):
                batch.token[i], batch.pos[i], batch.logits[i] = tokens[first + i], first + i, True
                batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
            if llama.llama_decode(context, batch) != 0:
                raise OSError(f"llama.cpp failed at token {first} of '{path}'")
            shape = (size, real_model.SHAPE.vocabulary)
            rows.append(np.ctypeslib.as_array(llama.llama_get_logits(context), shape).copy())
        return np.concatenate(rows)


def our_logits(model: am.llm.Model, tokens: list[int], batch: int) -> Logits:
    context = model.context(len(tokens), prefill_chunk=batch)
    if batch > 1:
        return context.evaluate(tokens)
    rows = []
    for token in tokens:
        context.append([token])
        rows.append(context.logits())
    return np.stack(rows)


def mean_divergence(reference: Logits, logits: Logits) -> float:
    def log_softmax(row: Logits) -> NDArray[np.float64]:
        shifted = row.astype(np.float64) - row.max()
        return np.asarray(shifted - np.log(np.exp(shifted).sum()))

    pairs = zip(map(log_softmax, reference), map(log_softmax, logits), strict=True)
    return float(np.mean([np.exp(exact) @ (exact - rounded) for exact, rounded in pairs]))


def accuracy_rows(device: am.Device, llama_bench: Path, folder: Path) -> Iterator[Row]:
    """The text is a page of llama.cpp's pinned source. Its libraries lie beside `llama_bench`."""
    source = fetch_source(folder)
    quantised, exact, text = (folder / f"real-{name}" for name in ("quantised.gguf", "float32.gguf", "tokens.json"))
    if not quantised.exists():
        real_model.write_quantised(quantised)
    if not exact.exists():
        real_model.write_dequantised(exact, quantised)
    if not text.exists():
        real_model.write_tokens(text, (source / "CONTRIBUTING.md").read_text(encoding="utf-8"))
    tokens = json.loads(text.read_text())[:TOKENS]

    peer = Peer(source.parents[1] / "llama_cpp", llama_bench.parent, device.threads)
    reference = peer.logits(exact, tokens, BATCHES["prefill"], "cpu", exact=True)
    model = am.llm.load(quantised, device=device)
    for phase, batch in BATCHES.items():
        sides = our_logits(model, tokens, batch), peer.logits(quantised, tokens, batch, device.name)
        ours, theirs = ([1000 * mean_divergence(reference, logits)] for logits in sides)
        work = f"{'CPU' if device.name == 'cpu' else 'GPU'} {phase}, KL divergence"
        yield Row(work, "llama.cpp", "millinats", ours, theirs, 1.2)
