#!/usr/bin/env python3
"""Compares the gain that Stoker predicts for a fault with that of removing it.

Usage: gain.py STOKER      Exits with 1 if any is more than 10 points of the run off.
"""

import json
import pathlib
import re
import subprocess
import sys
import tempfile
import time

TOLERANCE = 10
N_RUNS = 3
SOURCE = pathlib.Path(__file__).resolve().parent / "workloads" / "shapes.c"


def run(*words: str) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def measure(*words: str) -> float:
    """The shortest of a few runs, as other programs can only lengthen one."""
    lengths = []
    for _ in range(N_RUNS):
        start = time.monotonic()
        run(*words)
        lengths.append(time.monotonic() - start)
    return min(lengths)


def predict(stoker: str, program: str, shape: str) -> float:
    capture = f"{program}-{shape}.stoker"
    report = (stoker, "report", capture, "--metric", "critical", "--format", "json")
    run(stoker, "record", "-o", capture, "--", program, shape)
    functions = json.loads(run(*report, "--view", "functions"))
    # A function that is nowhere on the critical path has no figure.
    if all(row["function"] != "fault" for row in functions["rows"]):
        return 0
    gain_ns = json.loads(run(*report, "--function", "fault"))["gain_ns"]
    return float(100 * gain_ns / functions["total"])


def main() -> int:
    n_missed = 0
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/shapes"
        run("cc", "-O2", "-g", "-pthread", str(SOURCE), "-o", program)
        print(f"{'shape':12} predicted measured")
        for shape in re.findall(r"SHAPE \((\w+)\)(?:,| })", SOURCE.read_text()):
            predicted = predict(sys.argv[1], program, shape)
            fixed = measure(program, shape, "fixed")
            measured = 100 * (1 - fixed / measure(program, shape))
            n_missed += abs(predicted - measured) > TOLERANCE
            print(f"{shape:12} {predicted:7.0f} % {measured:6.0f} %", flush=True)
    return int(n_missed > 0)


if __name__ == "__main__":
    sys.exit(main())
