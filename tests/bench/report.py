# SPDX-License-Identifier: GPL-2.0
"""Times `metctl report` beside an awk script that only sums the same columns, and its other outputs."""

import os
import random
import subprocess
import sys
import tempfile

from binary_format import MS, SECOND, block, body, marker, sample, stream, switch, write

AWK = """/ mp_dsu: / { n = split($NF, v, ","); for (i = 1; i <= n; i++) sum[i] += "0x" v[i] }
END { for (i = 1; i <= n; i++) printf "%.0f\\n", sum[i] }"""
PREFIX = "          <idle>-0       [000] d.h2. "
HEADER = (
    "met_header: device=dsu pmu=dsu_0 cpu=0 period_ns=1000000 events=a,b,c,d,e,f codes=1,2,3,4,5,6 version=2"
    " owner=dsu_0 prefixed=0 since_ns=999000000 line={line} end_ns={now}000000000 interval_ns=1000000 skipped=0 after=0"
)
SWITCH = "sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=sh next_pid=7"


def write_trace(path: str, megabytes: int, switches: int) -> None:
    """Writes samples at 1 kHz, each followed by that many scheduler events."""
    rng = random.Random(1)
    values = [",".join(f"{rng.getrandbits(rng.randint(4, 24)):x}" for _ in range(6)) for _ in range(1000)]
    events = [[f"mp_dsu: {sample}"] + [SWITCH] * switches for sample in values]
    second = "".join(f"{PREFIX}@.{ms:03}000: {event}\n" for ms in range(1000) for event in events[ms])
    with open(path, "w", encoding="ascii") as trace:
        for now in range(1, 1 + megabytes * 1_000_000 // len(second)):
            header = HEADER.format(now=now, line=1000 * now - 999)
            trace.write(f"{PREFIX}{now:5}.000000: {header}\n" + second.replace("@", f"{now:5}"))


def write_binary(path: str, seconds: int, channels: int, has_tasks: bool) -> list[str]:
    """Writes a DSU's 6 counters and 10 for each channel, or 64 in all, and returns their totals."""
    rng = random.Random(1)
    dsu = ["l3d_cache", "l3d_cache_refill", *"cdef"]
    pmus = [("dsu_0", dsu)] + [(f"ddr_{index}", ["reads", "writes", *"cdefghij"]) for index in range(channels)]
    pmus[-1] = (pmus[-1][0], pmus[-1][1][: 64 + 4 - 10 * channels])
    ticks = [[[rng.getrandbits(rng.randint(4, 24)) for _ in events] for _, events in pmus] for _ in range(500)]
    records = [sample((ms + 1) * MS, *row) for ms, rows in enumerate(ticks) for row in enumerate(rows)]
    if has_tasks:
        tasks = [(100 + index, f"worker{index}") for index in range(10)]
        records += [switch(ms * MS, tasks[ms % 10 - 1], tasks[ms % 10]) for ms in range(500)]
        for ms in range(0, 500, 100):
            records += [marker(ms * MS, tasks[0], f"B|100|phase{ms}"), marker((ms + 90) * MS, tasks[0], "E|100")]
    streams, half = [stream(*pmu) for pmu in pmus], body(records)
    starts = range(0, seconds * SECOND, SECOND // 2)
    write(path, ((start + SECOND // 2, block(0, start, streams, half)) for start in starts))
    return sorted(str(2 * seconds * sum(column)) for rows in zip(*ticks) for column in zip(*rows))


def measure_command(command: list[str]) -> tuple[float, float, str]:
    """Returns the CPU seconds, the peak megabytes and the output."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{command} failed"
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def time_text(metctl: str, path: str) -> None:
    print(f"{'metctl report, on this machine':<36}{'seconds':>8}{'MB':>6}{'mawk':>8}{'ratio':>7}{'goal':>6}")
    for megabytes, switches in [(10, 0), (100, 0), (100, 3), (1000, 0)]:
        write_trace(path, megabytes, switches)
        seconds, memory, table = min(measure_command([metctl, "report", "--csv", path]) for _ in range(3))
        awk_seconds, _, sums = min(measure_command(["mawk", "-W", "posix", AWK, path]) for _ in range(3))
        assert [row.split(",")[1] for row in table.split()[1:]] == sums.split()
        case = f"{megabytes} MB" + (", mostly sched_switch" if switches else "")
        verdict = "met" if seconds <= awk_seconds / 2 and memory < 200 else "MISSED"
        print(f"{case:<36}{seconds:8.3f}{memory:6.0f}{awk_seconds:8.3f}{seconds / awk_seconds:7.2f}{0.5:6.2f}  {verdict}")

    totals = write_binary(path, 3600, 1, False)
    seconds, memory, table = min(measure_command([metctl, "report", "--csv", path]) for _ in range(3))
    assert sorted(row.split(",")[1] for row in table.split()[1:]) == totals
    verdict = "met" if seconds < 2 and memory < 50 else "MISSED"
    print(f"{'An hour of 16 counters, binary':<36}{seconds:8.3f}{memory:6.0f}{'2 s, 50 MB':>21}  {verdict}")


def time_outputs(metctl: str, path: str, html_path: str) -> None:
    """Leaves the HTML report of an hour of 64 counters in `html_path`."""
    size = ["--bytes-per-event", "64"]
    commands = {
        "report": ["report", path, *size],
        "report --by task": ["report", path, *size, "--by", "task"],
        "report --html": ["report", path, *size, "--html", html_path],
        "report --perfetto": ["report", path, *size, "--perfetto", os.devnull],
        "diff": ["diff", path, path, *size],
    }
    goals = {"report --perfetto": 4.0, "diff": 2.5}
    rows: dict[str, str] = dict.fromkeys(commands, "")
    durations: dict[str, float] = {}
    for length_seconds in (60, 600):
        write_binary(path, length_seconds, 1, True)
        for name, arguments in commands.items():
            durations[name], memory, _ = min(measure_command([metctl, *arguments]) for _ in range(3))
            rows[name] += f"{durations[name]:8.2f}{memory:6.0f}"
    print(f"\n{'16 counters, phases and tasks':<36}{'1 min: s':>8}{'MB':>6}{'10 min':>8}{'MB':>6}{'/ report':>10}{'goal':>6}")
    for name, row in rows.items():
        ratio = durations[name] / durations["report"]
        verdict = f"{goals[name]:6.1f}  {'met' if ratio <= goals[name] else 'MISSED'}" if name in goals else ""
        print(f"{name:<36}{row}{ratio:10.1f}{verdict}")

    write_binary(path, 3600, 6, True)
    seconds, memory, _ = measure_command([metctl, *commands["report --html"]])
    print(f"{'--html, an hour of 64 counters':<36}{seconds:8.2f}{memory:6.0f}  for a file of {os.path.getsize(html_path) / 1e6:.1f} MB")


def main(metctl: str, directory: str, html_path: str) -> None:
    with tempfile.TemporaryDirectory(dir=directory) as temporary_directory:
        time_text(metctl, f"{temporary_directory}/trace")
        time_outputs(metctl, f"{temporary_directory}/trace", html_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
