"""Compiles for arm64 macOS and iOS on Linux, with warnings as errors. Nothing is linked or run.

The Metal backend becomes objects for both systems. Of the other sources, those that depend on the system are checked
for errors, or with --all every one.
"""

import argparse
import os
import re
import shutil
import struct
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BACKEND = ROOT / "src/backend/metal"
# These need the emulator's headers, and are never built on a Mac.
LINUX_ONLY = ROOT / "tests/metal"
PORTABLE_HEADERS = ("boost", "fmt", "gmock", "gtest", "hwy", "nlohmann", "xxhash.h")
DEPENDS_ON_SYSTEM = re.compile(r"__APPLE__|__linux__|__ELF__|__x86_64__|__aarch64__|<(sys/\w+|unistd|dlfcn|malloc)\.h>")


@dataclass(frozen=True)
class System:
    name: str
    version: int
    mach_o_platform: int

    @property
    def triple(self) -> str:
        return f"arm64-apple-{self.name}{self.version}.0"


MACOS = System("macos", 14, mach_o_platform=1)
IOS = System("ios", 17, mach_o_platform=2)


@dataclass(frozen=True)
class Job:
    source: Path
    system: System
    makes_object: bool = False


def is_object_for(system: System, contents: bytes) -> bool:
    mach_o_64, arm64, object_file, build_version = 0xFEEDFACF, 0x0100000C, 1, 0x32
    magic, processor, _, kind, command_count = struct.unpack_from("<5I", contents)
    if (magic, processor, kind) != (mach_o_64, arm64, object_file):
        return False
    offset = 32
    for _ in range(command_count):
        command, size, platform, oldest = struct.unpack_from("<4I", contents, offset)
        if command == build_version:
            return (platform, oldest) == (system.mach_o_platform, system.version << 16)
        offset += size
    return False


def link_portable_headers(installed: Path, folder: Path) -> None:
    """Exposes the libraries' headers without those of Linux's C library, which lie beside them."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    links = {name: installed / name for name in PORTABLE_HEADERS}
    python = Path(sysconfig.get_path("include"))
    links |= {header.name: header for header in python.iterdir()}
    # Debian's pyconfig.h only picks one for the architecture, and knows none for Apple's.
    own_settings = python.parent / str(sysconfig.get_config_var("MULTIARCH")) / python.name / "pyconfig.h"
    if own_settings.exists():
        links["pyconfig.h"] = own_settings
    for name, target in links.items():
        (folder / name).symlink_to(target)


def compile_command(options: argparse.Namespace) -> list[str]:
    nanobind = subprocess.check_output([sys.executable, "-m", "nanobind", "--include_dir"], text=True).strip()
    builtins = Path(subprocess.check_output([options.compiler, "-print-resource-dir"], text=True).strip()) / "include"
    darwin = options.darwin_headers
    system_folders = [darwin / "libcxx/include", darwin / "libcxxabi/include", builtins]
    system_folders += [darwin / "libc/include/any-macos-any", HERE / "sdk", options.metal_cpp]
    system_folders += [options.output / "include", nanobind]
    return [
        *(["ccache"] if shutil.which("ccache") else []),
        *(options.compiler, "-std=c++20", "-nostdinc", "-include", str(HERE / "libcxx_settings.h")),
        *("-Wall", "-Wextra", "-Wshadow", "-Wno-missing-field-initializers", "-Werror"),
        *("-Wno-enum-constexpr-conversion", "-Wno-unknown-warning-option"),  # For Debian 12's old Boost.
        "-DFMT_DEPRECATED_HEAVY_CORE",  # As in cmake/Targets.cmake.
        *(f"-I{ROOT / folder}" for folder in ("include", "src", "tests")),
        *(f"-isystem{folder}" for folder in system_folders),
    ]


def plan(everything: bool) -> list[Job]:
    backend = sorted(BACKEND.glob("*.cpp"))
    jobs = [Job(source, system, makes_object=True) for source in backend for system in (MACOS, IOS)]
    for folder in ("src", "python", "tests", "examples"):
        for source in sorted((ROOT / folder).rglob("*.cpp")):
            if source in backend or source.is_relative_to(LINUX_ONLY):
                continue
            depends_on_system = DEPENDS_ON_SYSTEM.search(source.read_text())
            if depends_on_system or everything:
                jobs.append(Job(source, MACOS))
            if depends_on_system and folder == "src":
                jobs.append(Job(source, IOS))
    return jobs


def passes(job: Job, command: list[str], output: Path) -> bool:
    target = output / f"{job.source.stem}.{job.system.name}.o"
    action = ["-c", "-o", str(target)] if job.makes_object else ["-fsyntax-only"]
    done = subprocess.run([*command, f"--target={job.system.triple}", *action, job.source], capture_output=True)
    if done.returncode != 0:
        problem = done.stderr.decode(errors="replace")
    elif job.makes_object and not is_object_for(job.system, target.read_bytes()):
        problem = f"{target} is no Mach-O object for that system"
    else:
        return True
    print(f"FAILED: {job.source.relative_to(ROOT)} for {job.system.triple}\n{problem}", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--darwin-headers", type=Path, required=True, help="from scripts/fetch_darwin_headers.sh")
    parser.add_argument("--metal-cpp", type=Path, required=True, help="from scripts/fetch_metal_cpp.sh")
    parser.add_argument("--output", type=Path, required=True, help="the folder for the objects")
    parser.add_argument("--libraries", type=Path, default="/usr/include", help="holds boost/, fmt/ and the others")
    parser.add_argument("--compiler", default="clang++-19")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--all", action="store_true", help="check every source")
    options = parser.parse_args()

    jobs = plan(options.all)
    objects = sum(job.makes_object for job in jobs)
    if objects == 0:
        sys.exit(f"{BACKEND} has no sources")
    link_portable_headers(options.libraries.resolve(), options.output / "include")
    command = compile_command(options)
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(lambda job: passes(job, command, options.output), jobs)).count(False)
    print(f"For macOS and iOS: {objects} objects and {len(jobs) - objects} other checks, of which {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
