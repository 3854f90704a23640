"""Makes Python, and every Python that it starts, load the native module that has the Metal emulator."""

import os
import sys
from importlib.util import spec_from_file_location


class EmulatedCore:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, os.environ["EMULATED_ANYMETAL_CORE"]) if name == "anymetal._core" else None


sys.meta_path.insert(0, EmulatedCore)
