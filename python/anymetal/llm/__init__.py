"""Language models. Token ids need only this package; text and the hub need the `llm` extra."""

from anymetal._core import ModelConfig as Config
from anymetal._core import ModelContext as Context
from anymetal.llm.chat import Chat
from anymetal.llm.generation import Generation
from anymetal.llm.model import Model, load
from anymetal.llm.tokenizer import Tokenizer

__all__ = ["Chat", "Config", "Context", "Generation", "Model", "Tokenizer", "load"]
