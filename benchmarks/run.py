"""Time pullback beside its peers and check the results: `python benchmarks/run.py [GROUP ...]`.

Prints Markdown tables. Exits with status 1 if any result differs; a missed target is only marked.
"""

import argparse
import os
import platform
import sys
from importlib import import_module
from importlib.metadata import distributions

import timing

GROUPS = (
    "geometry",
    "dynamics",
    "networks",
    "forecasting",
    "workflows",
    "reading",
    "sweeps",
    "commands",
)
PACKAGES = (
    "pullback numba numpy scipy pandas scikit-learn scikit-dimension nolds tsdynamics reservoirpy "
    "jax torch"
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="a tenth of the sizes, and no targets")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"group must be one of {', '.join(GROUPS)}; got {unknown.pop()!r}")
    versions = {package.name: package.version for package in distributions()}
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()};")
    print(", ".join(f"{name} {versions[name]}" for name in PACKAGES.split() if name in versions))
    if arguments.quick:
        timing.MIN_TOTAL_SECONDS = 0
    all_agree = True
    for group in arguments.groups or GROUPS:
        print(f"\n### {group.capitalize()}\n\n{timing.TABLE_HEADER}")
        for result in import_module(group).run_benchmarks(10 if arguments.quick else 1):
            result.target = None if arguments.quick else result.target
            all_agree &= bool(result.agrees)
            print(result, flush=True)
    sys.exit(0 if all_agree else "Some results differ from those of the peers.")


if __name__ == "__main__":
    main()
