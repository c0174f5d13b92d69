# SPDX-License-Identifier: GPL-2.0
"""Measures how metctl's time and memory grow with ten times the samples, CPUs, tasks, phases and metrics."""

import json
import os
import sys
import tempfile
from pathlib import Path

from binary_format import MS, block, body, marker, sample, stream, switch, write
from report import measure_command

EVENTS = ["cpu_cycles", "inst_retired", "a", "b", "c", "d"]
ROUND_TICKS = 500
BASE_SIZES = {"samples": 4, "CPUs": 16, "tasks": 500, "phases": 200, "metrics": 20}
# The other dimensions grow tenfold one at a time. Linear growth is at most 10, and this allows for noise.
MAX_GROWTH = 12


def write_recording(path: str, sizes: dict[str, int]) -> None:
    """Writes `sizes["samples"]` rounds. Each round has all tasks and all phases."""
    round_ns = ROUND_TICKS * MS
    samples = [sample((tick + 1) * MS, 0, [1000 + tick * column for column in range(6)]) for tick in range(ROUND_TICKS)]
    tasks = [(100 + index, f"task{index}") for index in range(sizes["tasks"])]
    events = [switch(index * round_ns // len(tasks), tasks[index - 1], task) for index, task in enumerate(tasks)]
    phase_ns = round_ns // sizes["phases"]
    for index in range(sizes["phases"]):
        events += [marker(index * phase_ns, tasks[0], f"B|100|phase{index}"), marker((index + 1) * phase_ns - 1, tasks[0], "E|100")]
    bodies = [body(samples + events), *[body(samples)] * (sizes["CPUs"] - 1)]
    rounds = []
    for start_ns in range(MS, sizes["samples"] * round_ns, round_ns):
        blocks = (block(cpu, start_ns, [stream(f"cpu{cpu}", EVENTS)], records) for cpu, records in enumerate(bodies))
        rounds.append((start_ns + round_ns, b"".join(blocks)))
    write(path, rounds)


def write_metrics(path: str, metric_count: int) -> None:
    """Writes metrics of equal size, which refer to the first one."""
    formulas = ["a / cpu_cycles", *(f"m0 + {index} * b / cpu_cycles" for index in range(1, metric_count))]
    Path(path).write_text(json.dumps([{"MetricName": f"m{index}", "MetricExpr": it} for index, it in enumerate(formulas)]))


def measure_commands(metctl: str, directory: str, sizes: dict[str, int]) -> dict[str, tuple[float, float]]:
    """Returns the CPU seconds and the peak megabytes of each command."""
    path, metric_path = f"{directory}/trace", f"{directory}/metrics.json"
    write_recording(path, sizes)
    write_metrics(metric_path, sizes["metrics"])
    commands = {
        "report": ["report", path],
        "--by task": ["report", path, "--by", "task"],
        "--html": ["report", path, "--html", os.devnull],
        "--perfetto": ["report", path, "--perfetto", os.devnull],
        "diff": ["diff", path, path],
    }
    return {
        name: min(measure_command([metctl, *arguments, "--metric-file", metric_path]) for _ in range(2))[:2]
        for name, arguments in commands.items()
    }


def main(metctl: str, parent_directory: str) -> None:
    with tempfile.TemporaryDirectory(dir=parent_directory) as directory:
        base = measure_commands(metctl, directory, BASE_SIZES)
        print(f"\n{'Growth of time / memory, at 10x':<32}" + "".join(f"{name:>13}" for name in base))
        print(f"{'(the base, in seconds / MB)':<32}" + "".join(f"{f'{seconds:.2f} / {mb:.0f}':>13}" for seconds, mb in base.values()))
        for dimension, size in BASE_SIZES.items():
            larger = measure_commands(metctl, directory, BASE_SIZES | {dimension: 10 * size})
            growths = [(larger[name][0] / seconds, larger[name][1] / mb) for name, (seconds, mb) in base.items()]
            verdict = "met" if max(map(max, growths)) <= MAX_GROWTH else "MISSED"
            print(f"{dimension:<32}" + "".join(f"{f'{time:.1f} / {memory:.1f}':>13}" for time, memory in growths) + f"  {verdict}")


if __name__ == "__main__":
    main(*sys.argv[1:])
