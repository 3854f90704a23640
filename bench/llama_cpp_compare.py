"""Runs AnyMetal and llama.cpp on the same GGUF files, and prints their speeds and the ratios.

The two take turns, so that a noisy machine slows both. llama.cpp runs under each setting that may be its best, and the
fastest one counts, for prefill and decode separately.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from llama_cpp_build import build_llama_bench
from random_models import SHAPES, write_model

import anymetal as am

PHASES = ("prefill", "decode")
Samples = dict[str, list[float]]  # Tokens per second, by phase.


@dataclass(frozen=True)
class Workload:
    device: str
    threads: int
    prompt_tokens: int
    new_tokens: int
    repetitions: int

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"


@dataclass(frozen=True)
class PeerSetting:
    flags: str
    environment: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return " ".join([*(f"{name}={value}" for name, value in self.environment.items()), self.flags])


GPU_SETTINGS = [PeerSetting("-fa 1", {"GGML_CUDA_GRAPH_OPT": "1"}), PeerSetting("-fa 1")]
CPU_SETTINGS = [PeerSetting("-fa 1"), PeerSetting("-fa 0")]


@dataclass(frozen=True)
class Result:
    model: str
    phase: str
    tokens: int
    anymetal_tokens_per_s: float
    anymetal_stddev: float
    llama_cpp_tokens_per_s: float
    llama_cpp_stddev: float
    llama_cpp_setting: str
    ratio: float


def run_for_json(command: Sequence[object], environment: Mapping[str, str]) -> Any:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", env={**os.environ, **environment})
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} failed with status {done.returncode}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def run_anymetal(model: Path, work: Workload) -> Samples:
    command = [sys.executable, "-m", "anymetal", "bench", model, "--json", "--device", work.device]
    counts = ["--prompt-tokens", work.prompt_tokens, "--new-tokens", work.new_tokens]
    report = run_for_json([*command, *counts, "--threads", work.threads, "--repetitions", work.repetitions], {})
    return {phase: report[f"{phase}_samples"] for phase in PHASES}


def run_llama_cpp(program: Path, model: Path, work: Workload, setting: PeerSetting) -> Samples:
    placement = (
        ["-dev", work.device.replace("cuda:", "CUDA"), "-ngl", 999] if work.on_gpu else ["-dev", "none", "-ngl", 0]
    )
    counts = ["-p", work.prompt_tokens, "-n", work.new_tokens, "-t", work.threads, "-r", work.repetitions]
    command = [program, "-m", model, "-o", "json", *placement, *counts, *setting.flags.split()]
    tests = run_for_json(command, setting.environment)
    return {"prefill" if test["n_prompt"] else "decode": test["samples_ts"] for test in tests}


def compare(name: str, model: Path, program: Path, work: Workload, rounds: int) -> list[Result]:
    settings = GPU_SETTINGS if work.on_gpu else CPU_SETTINGS
    ours: Samples = defaultdict(list)
    theirs: dict[str, dict[str, list[float]]] = {phase: defaultdict(list) for phase in PHASES}
    for number in range(1, rounds + 1):
        print(f"{name}: round {number} of {rounds}", file=sys.stderr)
        for phase, samples in run_anymetal(model, work).items():
            ours[phase] += samples
        for setting in settings:
            for phase, samples in run_llama_cpp(program, model, work, setting).items():
                theirs[phase][str(setting)] += samples
    counts = {"prefill": work.prompt_tokens, "decode": work.new_tokens}
    return [summarise(name, phase, count, ours[phase], theirs[phase]) for phase, count in counts.items() if count]


def summarise(name: str, phase: str, tokens: int, ours: list[float], theirs: Mapping[str, list[float]]) -> Result:
    best = max(theirs, key=lambda setting: statistics.fmean(theirs[setting]))
    our_speed, their_speed = statistics.fmean(ours), statistics.fmean(theirs[best])
    return Result(
        name, phase, tokens, our_speed, spread(ours), their_speed, spread(theirs[best]), best, our_speed / their_speed
    )


def spread(samples: Sequence[float]) -> float:
    return statistics.stdev(samples) if len(samples) > 1 else 0.0


def print_table(hardware: str, work: Workload, rounds: int, results: Sequence[Result]) -> None:
    print(f"{hardware} ({work.device}), {work.threads} threads.", end=" ")
    print(f"Tokens per second: the mean and standard deviation of {rounds * work.repetitions} runs.\n")
    print("| Model | Test | AnyMetal | llama.cpp | Ratio | llama.cpp's best setting |")
    print("|---|---|--:|--:|--:|---|")
    for row in results:
        ours = f"{row.anymetal_tokens_per_s:,.1f} ± {row.anymetal_stddev:,.1f}"
        theirs = f"{row.llama_cpp_tokens_per_s:,.1f} ± {row.llama_cpp_stddev:,.1f}"
        test = f"{row.phase} of {row.tokens}"
        print(f"| {row.model} | {test} | {ours} | {theirs} | {row.ratio:.2f} | `{row.llama_cpp_setting}` |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=["135M", "1B"], help=f"GGUF files, or among {', '.join(SHAPES)}; default 135M 1B")
    add("--device", help="cpu, cuda or cuda:N; default: the best")
    add("--threads", type=int, help="for both; default: all that AnyMetal may use")
    add("--prompt-tokens", type=int, help="default: 512 on a GPU and 256 on the CPU; 0 skips prefill")
    add("--new-tokens", type=int, help="default: 128 on a GPU and 64 on the CPU; 0 skips decode")
    add("--rounds", type=int, default=2, help="turns that each side takes; default 2")
    add("--repetitions", type=int, default=3, help="timed runs in each turn; default 3")
    add("--llama-bench", type=Path, metavar="PATH", help="use this program, and build none")
    add("--work-dir", type=Path, default=Path(__file__).parents[1] / "build" / "bench", help="for models and builds")
    add("--json", action="store_true", help="print JSON instead of a Markdown table")
    arguments = parser.parse_args()
    for model in arguments.models:
        if model not in SHAPES and not Path(model).is_file():
            parser.error(f"'{model}' is no file, and none of the shapes {', '.join(SHAPES)}")
    if arguments.llama_bench and not arguments.llama_bench.is_file():
        parser.error(f"there is no program at '{arguments.llama_bench}'")
    if min(arguments.rounds, arguments.repetitions) < 1:
        parser.error("--rounds and --repetitions must be at least 1")
    return arguments


def model_file(model: str, folder: Path) -> Path:
    if model not in SHAPES:
        return Path(model)
    path = folder / f"random-{model}-q4_0.gguf"
    if not path.exists():
        print(f"Writing {path}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        write_model(path, SHAPES[model])
    return path


def main() -> None:
    arguments = parse_arguments()
    device = am.Device(arguments.device, threads=arguments.threads)
    prompt_tokens, new_tokens = (256, 64) if device.name == "cpu" else (512, 128)
    work = Workload(
        device=device.name,
        threads=device.threads,
        prompt_tokens=prompt_tokens if arguments.prompt_tokens is None else arguments.prompt_tokens,
        new_tokens=new_tokens if arguments.new_tokens is None else arguments.new_tokens,
        repetitions=arguments.repetitions,
    )
    program = (arguments.llama_bench or build_llama_bench(arguments.work_dir, cuda=work.on_gpu)).absolute()
    results = []
    for model in arguments.models:
        results += compare(Path(model).name, model_file(model, arguments.work_dir), program, work, arguments.rounds)

    if arguments.json:
        setup = {"hardware": device.info.description, **asdict(work), "rounds": arguments.rounds}
        print(json.dumps({**setup, "results": [asdict(result) for result in results]}, indent=2))
    else:
        print_table(device.info.description, work, arguments.rounds, results)


if __name__ == "__main__":
    try:
        main()
    except (am.Error, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"llama_cpp_compare: {error}")
