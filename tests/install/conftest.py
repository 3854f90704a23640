import sys
from pathlib import Path

# For the tiny Llama and its reference.
sys.path.insert(0, str(Path(__file__).parents[1] / "python/llm"))
