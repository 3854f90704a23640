"""Measures AnyMetal beside llama.cpp, CUDA's own calls, CuPy, PyTorch and NumPy, and prints one table."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import large_ops
import models
from accuracy import accuracy_rows
from chart import chart_of
from llama_cpp_build import build_llama_bench
from random_models import SHAPES, write_model
from results import Row, table_of

import anymetal as am


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE.gguf", help="compare these with llama.cpp, and nothing else")
    add("--device", action="append", help="cpu, cuda or cuda:N, once or more; default: a GPU if there is one, and cpu")
    add("--only", default="", metavar="PATTERN", help="such as 'GPU model 1B', 'launches' or 'softmax|norm'")
    add("--threads", type=int, help="default: all that AnyMetal may use")
    add("--rounds", type=int, default=2, help="turns that each side takes with a model; default 2")
    add("--repetitions", type=int, default=3, help="timed runs in each of those turns; default 3")
    add("--llama-bench", type=Path, metavar="PATH", help="use this program, and build none")
    add("--runtime", type=Path, metavar="PATH", help="the program built from runtime.cpp; make bench passes it")
    add("--work-dir", type=Path, default=Path(__file__).parents[1] / "build" / "bench", help="for models and builds")
    add("--check", action="store_true", help="exit with 1 if a target is missed")
    add("--json", type=Path, metavar="FILE", help="write every sample there")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the ratios there")
    arguments = parser.parse_args()
    for path in filter(None, [*arguments.files, arguments.llama_bench, arguments.runtime]):
        if not path.is_file():
            parser.error(f"there is no file '{path}'")
    if min(arguments.rounds, arguments.repetitions) < 1:
        parser.error("--rounds and --repetitions must be at least 1")
    return arguments


def model_file(case: models.Case, folder: Path) -> Path:
    if case.model not in SHAPES:
        return Path(case.model)
    path = folder / f"random-{case.model}-{case.mix.lower()}.gguf"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_model(path, SHAPES[case.model], case.mix)
    return path


def free_gpu_bytes(name: str) -> int:
    import torch

    return int(torch.cuda.mem_get_info(name)[0])


def measure(device: am.Device, bandwidth: float, arguments: argparse.Namespace) -> Iterator[Row]:
    def wanted(name: str) -> bool:
        return re.search(arguments.only, name, re.IGNORECASE) is not None

    on_gpu = device.name != "cpu"
    place = "GPU" if on_gpu else "CPU"

    def llama_bench() -> Path:
        return Path(arguments.llama_bench or build_llama_bench(arguments.work_dir, cuda=on_gpu)).absolute()

    cases = models.GPU_CASES if on_gpu else models.CPU_CASES
    if arguments.files:
        cases = [
            models.Case(str(file), cases[0].prompt_tokens, cases[0].new_tokens, mix="") for file in arguments.files
        ]
    for case in cases:
        if wanted(f"{place} model {case.name}"):
            free = partial(free_gpu_bytes, device.name) if on_gpu else None
            machine = models.Machine(
                device.name, device.threads, llama_bench(), arguments.rounds, arguments.repetitions, bandwidth, free
            )
            yield from models.compare(machine, model_file(case, arguments.work_dir), case)
    if arguments.files:
        return
    if wanted(f"{place} accuracy"):
        yield from accuracy_rows(device, llama_bench(), arguments.work_dir)
    if on_gpu and wanted("GPU launches"):
        from launches import launch_rows

        if arguments.runtime is None:
            sys.exit("the launches need --runtime; make bench builds and passes it")
        yield from launch_rows(device, arguments.runtime.absolute())
    yield from (
        large_ops.gpu_rows(device.name, bandwidth, wanted) if on_gpu else large_ops.cpu_rows(device.threads, wanted)
    )


def main() -> None:
    arguments = parse_arguments()
    best = am.Device().name
    rows: list[Row] = []
    machines = []
    for name in arguments.device or ([best, "cpu"] if best.startswith("cuda") else ["cpu"]):
        device = am.Device(name, threads=arguments.threads)
        bandwidth = large_ops.copy_bandwidth(device)
        machines.append(f"{device.info.description}, {device.threads} threads: copies {bandwidth / 1e9:,.0f} GB/s")
        for row in measure(device, bandwidth, arguments):
            print(f"{row.work}: {row.ratio:.3g}", file=sys.stderr)
            rows.append(row)
    if not rows:
        sys.exit(f"bench: --only '{arguments.only}' matches nothing; --help has examples")
    print(*machines, "", table_of(rows), sep="\n")
    if arguments.json:
        arguments.json.write_text(json.dumps({"machines": machines, "rows": [asdict(row) for row in rows]}))
    if arguments.chart:
        arguments.chart.write_text(chart_of(rows), encoding="utf-8")
    if arguments.check and (missed := [row.work for row in rows if not row.is_met]):
        sys.exit(f"bench: missed: {'; '.join(missed)}")


if __name__ == "__main__":
    try:
        main()
    except (am.Error, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
