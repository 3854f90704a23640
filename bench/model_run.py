"""One turn of AnyMetal's, as `anymetal bench` times it, without the memory that the command line's framework takes."""

import json
import sys

import anymetal as am
from anymetal.llm.speed import measure_decode, measure_prefill

path, device, *counts = sys.argv[1:]
threads, prompt_tokens, new_tokens, context_tokens, repetitions = map(int, counts)
model = am.llm.load(path, device=am.Device(device, threads=threads))
prefill = measure_prefill(model, prompt_tokens, repetitions).samples if prompt_tokens else []
decode = measure_decode(model, new_tokens, repetitions, context_tokens).samples
print(json.dumps({"prefill": prefill, "decode": decode}))
