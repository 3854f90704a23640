"""Runs AnyMetal and llama.cpp on the same GGUF files.

The two take turns. llama.cpp runs under each setting that may be its best: the fastest counts, for prefill and decode
separately, and so does the one that takes least memory.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
from results import Row

Samples = dict[str, list[float]]  # By "prefill", "decode", "host memory" and "GPU memory".
# Without "-lm none" it maps the file, whose pages count as its memory beside any copy that it makes.
GPU_SETTINGS = [("-fa 1 -lm none", {"GGML_CUDA_GRAPH_OPT": "1"}), ("-fa 1", {})]
CPU_SETTINGS: list[tuple[str, dict[str, str]]] = [("-fa 1 -lm none", {}), ("-fa 0 -lm none", {}), ("-fa 1", {})]


@dataclass(frozen=True)
class Case:
    model: str  # A shape, or a file.
    prompt_tokens: int
    new_tokens: int
    prefill_target: float | None = None
    decode_target: float | None = None
    context_tokens: int = 0
    mix: str = "Q4_0"

    @property
    def name(self) -> str:
        context = f" after {self.context_tokens:,} tokens" if self.context_tokens else ""
        return f"{Path(self.model).name} {self.mix}".strip() + context


GPU_CASES = [
    Case("135M", 512, 128, 1.2, 2.5),
    Case("1B", 512, 128, 1.2, 2.0),
    Case("8B", 512, 128, 1.2, 1.4),
    Case("1B", 0, 128, None, 1.2, context_tokens=4096),
    Case("8B", 0, 128, None, 1.2, context_tokens=4096),
    Case("1B", 512, 128, None, 1.3, mix="Q4_K_M"),
]
CPU_CASES = [Case("135M", 256, 64, 1.0, 1.1), Case("1B", 256, 64, 1.0, 1.1), Case("1B", 256, 64, mix="Q4_K_M")]


@dataclass(frozen=True)
class Machine:
    device: str
    threads: int
    llama_bench: Path
    rounds: int
    repetitions: int
    bandwidth: float
    free_gpu_bytes: Callable[[], int] | None

    def run(self, command: Sequence[object], environment: Mapping[str, str], samples: Samples) -> Any:
        """Returns the JSON that the command prints, and adds its peak memory to `samples`."""
        words = [str(word) for word in command]
        free = [self.free_gpu_bytes()] if self.free_gpu_bytes else []
        resident = 0
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
            process = subprocess.Popen(words, stdout=output, stderr=log, env={**os.environ, **environment})
            while process.poll() is None:
                resident = max(resident, _peak_resident_bytes(process.pid))
                free += [self.free_gpu_bytes()] if self.free_gpu_bytes else []
                time.sleep(0.05)
            output.seek(0)
            log.seek(0)
            if process.returncode != 0:
                message = log.read().decode(errors="replace")[-2000:]
                sys.exit(f"{' '.join(words)} failed with status {process.returncode}:\n{message}")
            if resident:
                samples["host memory"].append(resident / 2**20)
            if free:
                samples["GPU memory"].append((free[0] - min(free)) / 2**20)
            return json.load(output)

    def run_anymetal(self, model: Path, case: Case, samples: Samples) -> None:
        command = [sys.executable, Path(__file__).with_name("model_run.py"), model, self.device, self.threads]
        command += [case.prompt_tokens, case.new_tokens, case.context_tokens, self.repetitions]
        for phase, speeds in self.run(command, {}, samples).items():
            samples[phase] += speeds

    def run_llama_cpp(self, model: Path, case: Case, setting: tuple[str, Mapping[str, str]], samples: Samples) -> None:
        gpu = self.device.replace("cuda:", "CUDA")
        command: list[object] = [self.llama_bench, "-m", model, "-o", "json", "-d", case.context_tokens]
        command += ["-dev", "none", "-ngl", 0] if self.device == "cpu" else ["-dev", gpu, "-ngl", 999]
        command += ["-p", case.prompt_tokens, "-n", case.new_tokens, "-t", self.threads, "-r", self.repetitions]
        for test in self.run([*command, *setting[0].split()], setting[1], samples):
            samples["prefill" if test["n_prompt"] else "decode"] += test["samples_ts"]


def compare(machine: Machine, model: Path, case: Case) -> Iterator[Row]:
    place, settings = ("CPU", CPU_SETTINGS) if machine.device == "cpu" else ("GPU", GPU_SETTINGS)
    ours: Samples = defaultdict(list)
    theirs: list[Samples] = [defaultdict(list) for _ in settings]
    machine.run_anymetal(model, case, defaultdict(list))  # Fills the kernel cache, as a user's first run does.
    for _ in range(machine.rounds):
        machine.run_anymetal(model, case, ours)
        for setting, samples in zip(settings, theirs, strict=True):
            machine.run_llama_cpp(model, case, setting, samples)

    step_bytes = _step_bytes(model, case.context_tokens + case.new_tokens // 2)
    for phase, target in (("decode", case.decode_target), ("prefill", case.prefill_target)):
        if ours[phase]:
            best = max((samples[phase] for samples in theirs), key=statistics.median)
            share = step_bytes * statistics.median(ours[phase]) / machine.bandwidth if phase == "decode" else None
            yield Row(f"{place} {phase}, {case.name}", "llama.cpp", "tokens/s", ours[phase], best, target, share)
    for memory in ("GPU memory", "host memory"):
        measured = [samples[memory] for samples in theirs if samples[memory]]
        if ours[memory] and measured:
            least = min(measured, key=statistics.median)
            yield Row(f"{place} run's {memory}, {case.name}", "llama.cpp", "MiB", ours[memory], least, 1)


def _peak_resident_bytes(process: int) -> int:
    """0 where the system does not say. The figure that comes with an exit status would count this process too."""
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return 0
    return max((1024 * int(line.split()[1]) for line in lines if line.startswith(("VmHWM", "VmRSS"))), default=0)


def _step_bytes(model: Path, cached_tokens: int) -> int:
    """The weights, and a float16 cache. An embedding that is not the output matrix too is read for one row alone."""
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(model).tensors}
    if "output.weight" in tensors:
        del tensors["token_embd.weight"]
    cached = sum(int(tensor.shape[1]) for name, tensor in tensors.items() if ".attn_k." in name or ".attn_v." in name)
    return sum(int(tensor.n_bytes) for tensor in tensors.values()) + 2 * cached * cached_tokens
