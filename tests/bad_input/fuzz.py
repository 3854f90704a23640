"""Fuzzes the parsers with libFuzzer. Corpora, logs and the inputs that broke something stay in build/fuzz/runs."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build/fuzz"
sys.path.insert(0, str(ROOT / "tests/python/llm"))

from tiny_llama import TinyLlama  # noqa: E402

SMALL = {"vocab_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 2}


def msl_seeds(_):
    """The language tests' snippets, and the shipped kernels."""
    for path in (ROOT / "tests/msl").glob("*_test.cpp"):
        for snippet in re.findall(rb'R"\((.*?)\)"', path.read_bytes(), re.DOTALL):
            yield snippet if b"kernel " in snippet else b"kernel void k(device int* out) {" + snippet + b"}"
    for path in [*(ROOT / "src").rglob("*.metal"), *(ROOT / "examples").glob("*.metal")]:
        yield re.sub(rb'#include ".*"', b"", path.read_bytes())


def gguf_seeds(folder):
    scaling = {"llama.rope.scaling.type": "yarn", "llama.rope.scaling.factor": 2.0, "tokenizer.ggml.eos_token_id": 1}
    for family, formats, settings in [("llama", "q4_0", {}), ("qwen2", "f16", scaling), ("qwen3", "q5_1", {})]:
        model = TinyLlama(family, **SMALL, hidden_size=32, intermediate_size=2)
        formats = {"up_proj": formats, "embed": "q8_0"}
        yield model.write_gguf(folder / family, formats, settings=settings).read_bytes()
    yield model.write_gguf(folder / "split", part_tensors=8).read_bytes()


def safetensors_seeds(folder):
    scalings = {
        "llama": {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4},
        "mistral": {"type": "linear", "factor": 2},
        "qwen2": {"rope_type": "yarn", "factor": 4.0},
    }
    for family, scaling in scalings.items():
        scaling["original_max_position_embeddings"] = 64
        model = TinyLlama(family, **SMALL, hidden_size=2, intermediate_size=2, rope_scaling=scaling, eos_token_id=[1])
        file = (model.write_folder(folder / family) / "model.safetensors").read_bytes()
        header = file[8 : 8 + int.from_bytes(file[:8], "little")]
        index = json.dumps({"weight_map": dict.fromkeys(model.weights, "shard")}).encode()
        for parts in [(b"", file), (b"", header), (index, header)]:
            yield b"\0".join([json.dumps(model.config).encode(), *parts])


def bundle_seeds(_):
    import anymetal as am

    source = """struct P { half3 v[2]; int n; }; constant short2 c [[function_constant(3)]];
    kernel void k(constant P& p, device int* x, threadgroup int* t) { *x = c.x + p.n; }"""
    file = am.Module(source).to_bundle(targets=["metal"], kernels=[("k", {"c": [1, -2]})])
    end = 44 + int.from_bytes(file[36:44], "little")
    return [file, file[44:end] + b"\0" + file[end:]]


def csv_seeds(_):
    yield b"id,lower,upper,size\na,0,3,64\nb,2,5,128\n"
    yield b'\xef\xbb\xbfT\r\nSize;Begin;End;Buffer;offset;alignment;gaps\r\n8.0;0;1;"=a\nb";0;4;\r\n\r\n8;;;Total;;;'


SEEDS = {
    "msl": msl_seeds,
    "gguf": gguf_seeds,
    "safetensors": safetensors_seeds,
    "bundle": bundle_seeds,
    "csv": csv_seeds,
}


def fuzz(parser, seconds):
    folder = BUILD / "runs" / parser
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        kept = [path.read_bytes() for path in (HERE / "inputs" / parser).glob("*")]
        for number, seed in enumerate([*SEEDS[parser](Path(scratch)), *kept]):
            (corpus / f"seed-{number}").write_bytes(seed)
    program = [sys.executable, HERE / "fuzz_csv.py"]
    if parser != "csv":
        program = [BUILD / "tests/bad_input/fuzzer", f"--parser={parser}"]
    options = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=60", "-print_final_stats=1"]
    options += [f"-dict={path}" for path in HERE.glob(f"{parser}.dict")]
    # Recording a long stack at each allocation would take most of the time. Run a failing input again to get them.
    environment = {"ASAN_OPTIONS": "malloc_context_size=2:quarantine_size_mb=32"} | os.environ
    with (folder / "log").open("w") as log:
        status = subprocess.run(
            [*program, *options, corpus], cwd=folder, env=environment, stdout=log, stderr=log
        ).returncode
    runs = re.findall(r"executed_units: *(\d+)", (folder / "log").read_text(errors="replace"))
    print(f"{parser}: {runs[-1] if runs else 'no'} inputs, {f'FAILED, see {log.name}' if status else 'no fault'}")
    return status == 0


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--only", nargs="+", choices=SEEDS, default=list(SEEDS))
    options.add_argument("--seconds", type=int, default=600, help="for each parser")
    options.add_argument("--jobs", type=int, default=1)
    chosen = options.parse_args()
    with ThreadPoolExecutor(chosen.jobs) as pool:
        return 0 if all(list(pool.map(lambda parser: fuzz(parser, chosen.seconds), chosen.only))) else 1


if __name__ == "__main__":
    sys.exit(main())
