"""Run Metal Shading Language kernels on NVIDIA GPUs and the CPU."""

from anymetal.errors import ArgumentError, CheckError, CompileError, DeviceError, Error, FormatError, OutOfMemoryError

__version__ = "0.1.0"

__all__ = [
    "ArgumentError",
    "CheckError",
    "CompileError",
    "DeviceError",
    "Error",
    "FormatError",
    "OutOfMemoryError",
]
