"""Runs tinygrad 0.14 on AnyMetal. tinygrad renders the MSL that it would for an Apple GPU, and that runs unchanged.

with tinygrad_device.use(am.Device()):
    print((Tensor.rand(64, 64) @ Tensor.rand(64, 64)).numpy())
"""

import functools
import math
import sys
import time
import types

import numpy as np
from tinygrad.codegen.opt import tc
from tinygrad.device import Allocator, BufferSpec, Compiled, Program, TinyELF
from tinygrad.helpers import Context, Target
from tinygrad.renderer.cstyle import CStyleLanguage, MetalRenderer
from tinygrad.schedule.rangeify import DEVICE_MAX_BUFS
from tinygrad.tensor import Tensor

import anymetal as am

# The first family of Apple's GPUs for which tinygrad uses both bfloat and simdgroup_matrix.
FAMILY = "Apple7"


class AnyMetalRenderer(MetalRenderer):
    def __init__(self, target: Target) -> None:
        # MetalRenderer's constructor loads a macOS library. The default compiler hands the source on as it is.
        CStyleLanguage.__init__(self, target)
        self.tensor_cores = tc.metal


class AnyMetalDevice(Compiled):
    def __init__(self, runtime_device: am.Device, name: str) -> None:
        self.runtime_device = runtime_device
        # Not the thread's own stream, because tinygrad expects one order whichever thread calls it.
        self.stream = am.Stream(runtime_device)
        super().__init__(name, AnyMetalAllocator(self), [AnyMetalRenderer], AnyMetalProgram, arch=FAMILY)

    def synchronize(self) -> None:
        self.stream.synchronize()


class AnyMetalAllocator(Allocator[AnyMetalDevice]):
    """AnyMetal keeps freed blocks itself, so tinygrad's caching allocator would add nothing."""

    def _alloc(self, size: int, options: BufferSpec) -> am.Buffer:
        try:
            return self.dev.runtime_device.allocate(size)
        except am.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error

    def _offset(self, buf: am.Buffer, size: int, offset: int) -> am.Buffer:
        return buf.range(offset, size)

    def _copyin(self, dest: am.Buffer, src: memoryview) -> None:
        self.dev.stream.upload(src, dest)

    def _copyout(self, dest: memoryview, src: am.Buffer) -> None:
        dest[:] = self.dev.stream.download(src).data


class AnyMetalProgram(Program[AnyMetalDevice]):
    def __init__(self, dev: AnyMetalDevice, obj: TinyELF) -> None:
        self.stream = dev.stream
        self.pipeline = dev.runtime_device.library(obj.lib.decode(), name=f"{obj.name}.metal").pipeline(obj.name)

    def __call__(
        self,
        *bufs: am.Buffer,
        global_size: tuple[int, int, int] = (1, 1, 1),
        local_size: tuple[int, int, int] = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        timeout: int | None = None,
    ) -> float | None:
        """With `wait`, gives the seconds that the kernel took."""
        if math.prod(local_size) > self.pipeline.max_threads_per_group:
            # tinygrad's search drops a candidate on this exception, and stops on any other.
            raise RuntimeError(f"a group of {local_size} has more than {self.pipeline.max_threads_per_group} threads")
        if wait:
            self.stream.synchronize()
        start = time.perf_counter()
        self.stream.dispatch(self.pipeline, *bufs, *vals, groups=global_size, group_size=local_size)
        if not wait:
            return None
        self.stream.synchronize()
        return time.perf_counter() - start


@functools.cache
def register(device: am.Device) -> str:
    """Makes `device` known to tinygrad, and gives its name there, such as ANYMETAL_CPU."""
    name = "ANYMETAL_" + device.name.upper().replace(":", "_")
    # tinygrad opens the device X by calling the member XDevice of its module ops_x.
    module = types.ModuleType(f"tinygrad.runtime.ops_{name.lower()}")
    if module.__name__ in sys.modules:
        raise ValueError(f"{device.name} is registered already, with other options")
    setattr(module, f"{name}Device", functools.partial(AnyMetalDevice, device))
    sys.modules[module.__name__] = module
    DEVICE_MAX_BUFS[name] = DEVICE_MAX_BUFS["METAL"]
    return name


def use(device: am.Device) -> Context:
    """A context in which `device` is tinygrad's default."""
    # tinygrad's worker processes could not find the renderer when this file is the main program.
    return Context(DEV=register(device), PARALLEL=0)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    a, b = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)
    best = am.Device()
    with use(best):
        result = (Tensor(a) @ Tensor(b)).relu().numpy()
    np.testing.assert_allclose(result, np.maximum(a @ b, 0), atol=1e-4)
    print(f"tinygrad's Metal kernel ran on {best.name}, and all {result.size} results match NumPy")
