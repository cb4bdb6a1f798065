"""Run this package and its peers side by side, check our answers, and print a Markdown table.

Each case runs in a process of its own, whose peak memory (ours and the peer's together) is shown.
"""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

from benchmarks import estimator, pcca, reporter, trajectories

CASES = estimator.CASES | reporter.CASES | trajectories.CASES | pcca.CASES


def duration(seconds):
    size, unit = next(
        pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= pair[0] or pair[1] == "µs"
    )
    return f"{seconds / size:.3g} {unit}"


def line(row):
    ours, peer, target = row["ours"], row["peer"], row["target"]
    if peer:
        cells, met = (
            [duration(peer), f"{float(f'{peer / ours:.3g}'):,g}x", f"{target:,}x"],
            peer / ours >= target,
        )
    else:
        cells, met = ["", "", f"under {duration(target)}"], ours <= target
    cells[-1] += "" if met else ", **missed**"
    return f"| {row['work']} | {duration(ours)} | {' | '.join(cells)} | {row['peak']:,.0f} MB |"


def run_here(name):
    rows = CASES[name]()
    usage = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(json.dumps([row | {"peak": usage / (1e6 if sys.platform == "darwin" else 1e3)} for row in rows]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--here", choices=CASES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        run_here(arguments.here)
    else:
        print("| work | ours | peer | ratio | target | peak memory |\n" + "| --- " * 6 + "|")
        for name in arguments.names or CASES:
            command = [sys.executable, Path(__file__), "--here", name]
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
            print(*map(line, json.loads(printed.splitlines()[-1])), sep="\n", flush=True)
