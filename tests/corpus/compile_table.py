"""Compiles other projects' Metal kernels, unedited, and prints how many compile and why each of the rest does not."""

import argparse
import os
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from generated import generated_sources
from mlx_templates import mlx_modules
from packages import ggml_options, ggml_sources

import anymetal as am

LEAST_SHARE = 0.98


def modules():
    """Each project's name with what `Module` takes for one of its files."""
    for path in sorted((ggml_sources() / "ggml-metal" / "kernels").glob("*.metal")):
        if not path.stem.endswith("_common"):  # These are only included.
            yield "ggml", ggml_options(path.name)
    yield from (("MLX", options) for options in mlx_modules())
    yield from ((project, {"source": text, "name": name}) for project, name, text in generated_sources())


def constants_of(module):
    """Hosts choose these at run time. Every option is on, and every count is small."""
    return {each.index: True if each.type.name == "bool" else 4 for each in module.function_constants}


def failure_of(module, kernel, target):
    try:
        module.compile(kernel, target, constants_of(module))
    except am.Error as error:
        return re.sub(r"^\S*/", "", str(error).splitlines()[0])
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", default=["cpu", "sm_90"])
    parser.add_argument("--only", default="", metavar="PATTERN", help="searched in 'project file kernel'")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="compile every Nth kernel of each file")
    arguments = parser.parse_args()

    jobs = []
    for project, options in modules():
        module = am.Module(**options)
        label = f"{project} {module.name.rpartition('/')[2]}"
        names = [kernel.name for kernel in module.kernels if re.search(arguments.only, f"{label} {kernel.name}")]
        jobs += [(project, module, name, target) for name in names[:: arguments.every] for target in arguments.targets]

    tried, causes, failed = Counter(), defaultdict(list), Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = pool.map(lambda job: failure_of(*job[1:]), jobs)
        for done, ((project, _, name, target), failure) in enumerate(zip(jobs, failures, strict=True), 1):
            if sys.stderr.isatty():
                print(f"{done} of {len(jobs)}", end="\r", file=sys.stderr)
            tried[project, target] += 1
            if failure:
                failed[project, target] += 1
                causes[project, target, failure].append(name)

    print("| Project | Kernels |", *(f"{target} |" for target in arguments.targets))
    print("|---|--:|" + "--:|" * len(arguments.targets))
    for project in dict.fromkeys(project for project, _ in tried):
        count = tried[project, arguments.targets[0]]
        print(f"| {project} | {count} |", *(f"{count - failed[project, target]} |" for target in arguments.targets))
    for (project, target, failure), names in causes.items():
        print(f"\n{project} on {target}: {failure}\n  {', '.join(names)}")
    if not tried or any(failed[key] > (1 - LEAST_SHARE) * count for key, count in tried.items()):
        sys.exit(f"fewer than {LEAST_SHARE:.0%} of a project's kernels compile")


if __name__ == "__main__":
    main()
