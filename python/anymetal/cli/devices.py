"""`anymetal devices`."""

import anymetal as am
from anymetal.cli.common import JsonOption, print_json
from anymetal.cli.tables import format_bytes, print_table


def devices(as_json: JsonOption = False) -> None:
    """List the devices and their limits. The best comes first, and an unavailable backend gives its reason."""
    backends = am.backends()
    if as_json:
        print_json({"backends": [_backend_as_json(backend) for backend in backends]})
        return
    print_table(
        ["Device", "Hardware", "Target", "Memory", "Compute units", "Group size", "Group memory", "SIMD"],
        (
            [
                device.name,
                device.description,
                device.architecture,
                format_bytes(device.memory_bytes),
                device.compute_units or "unknown",
                device.max_threads_per_group,
                format_bytes(device.max_threadgroup_memory),
                device.simd_width or "varies",
            ]
            for backend in backends
            for device in backend.devices
        ),
    )
    for backend in backends:
        if not backend.devices:
            print(f"{backend.name} is unavailable: {backend.unavailable_reason}")
        elif backend.compiler_problem:
            print(f"{backend.name} cannot compile kernels: {backend.compiler_problem}")


def _backend_as_json(backend: am.BackendInfo) -> dict[str, object]:
    return {
        "name": backend.name,
        "unavailable_reason": backend.unavailable_reason,
        "compiler_problem": backend.compiler_problem,
        "devices": [
            {
                "name": device.name,
                "description": device.description,
                "architecture": device.architecture,
                "memory_bytes": device.memory_bytes,
                "compute_units": device.compute_units,
                "max_threads_per_group": device.max_threads_per_group,
                "max_threadgroup_memory": device.max_threadgroup_memory,
                "simd_width": device.simd_width,
            }
            for device in backend.devices
        ],
    }
