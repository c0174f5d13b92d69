# SPDX-License-Identifier: GPL-2.0
"""Writes a seeded random recording of version 3. Usage: random_recording.py SEED PATH

Seeds that are multiples of 4 give an undisturbed recording. Seed 1 has every disturbance, and other
seeds have a random selection.
"""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise

from binary_format import MS, SECOND, Record, block, body, marker, stream, write

START_NS = 5 * SECOND
ROUND_NS = 100 * MS
ROTATION_TICKS = 8
SAMPLE, IRREGULAR, SWITCH, WAKING = 1, 2, 4, 5
DISTURBANCES = ("multiplexing", "cpu_hotplug", "cluster_hotplug", "suspend", "lost_records", "pid_reuse", "unmatched_markers")

Task = tuple[int, str]
IDLE: Task = (0, "swapper")


@dataclass
class Pmu:
    """A PMU that `cpu` reads. Multiplexing rotates its `groups` of events, if it has more than one."""

    scope: str
    cpu: int
    groups: list[list[str]]
    offline_ticks: range = range(0)
    lost_ticks: range = range(0)


class Generator:
    """Times count from the start of the recording, and exclude suspend until `add_record` adds it."""

    def __init__(self, seed: int) -> None:
        self.random = rng = random.Random(seed)
        self.disturbances = {name for name in DISTURBANCES if seed == 1 or (seed % 4 and rng.random() < 0.4)}
        self.tick_count = rng.choice([200, 300, 500, rng.randint(200, 2000)])
        self.cpu_count = rng.randint(2, 4)
        self.records: defaultdict[int, list[Record]] = defaultdict(list)
        self.streams: defaultdict[int, list[str]] = defaultdict(list)
        self.switch_times: defaultdict[int, list[int]] = defaultdict(list)
        self.slices: list[tuple[int, Task, range]] = []
        # Each disturbance has its own part of the recording, so that each stays recognizable.
        parts = [range(start * self.tick_count // 10, (start + 2) * self.tick_count // 10) for start in (1, 4, 7)]
        offline, lost, suspend = (self.choose_ticks(part) for part in rng.sample(parts, 3))
        self.offline_ticks = offline if self.disturbances & {"cpu_hotplug", "cluster_hotplug"} else range(0)
        self.lost_ticks = lost if "lost_records" in self.disturbances else range(0)
        self.suspend_tick = suspend.start
        self.suspend_ns = rng.randint(100, 900) * MS if "suspend" in self.disturbances else 0

    def choose_ticks(self, part: range) -> range:
        start = self.random.randint(part.start, part.stop - 12)
        return range(start, self.random.randint(start + 10, part.stop))

    def add_suspend(self, time_ns: int) -> int:
        return time_ns + (self.suspend_ns if time_ns > self.suspend_tick * MS else 0)

    def add_record(self, cpu: int, record: Record) -> None:
        self.records[cpu].append(record._replace(time=self.add_suspend(record.time)))

    def add_switch(self, cpu: int, time_ns: int, previous: Task, state: str, following: Task) -> None:
        numbers, names = [previous[0], 120, following[0], 120], f"{previous[1]}\0{following[1]}".encode()
        if following != IDLE:
            self.add_record(cpu, Record(time_ns - 1000, WAKING, [*numbers, cpu], names))
        self.add_record(cpu, Record(time_ns, SWITCH, [*numbers, ord(state)], names))
        self.switch_times[cpu].append(time_ns)

    def add_tasks(self, cpu: int) -> None:
        """Each CPU has its own tasks, and is idle at the start, at the end and while it is offline."""
        rng, reuse_numbers = self.random, count(1)
        tasks = [(100 * (cpu + 1) + index, name) for index, name in enumerate(["server", "worker"])]
        offline = self.offline_ticks if cpu == self.cpu_count - 1 else range(0)
        stops = [(offline.start - 1, offline.stop + 1)] if offline else []
        current, since_ns, tick = IDLE, 0, rng.randint(1, 5)
        for last_tick, resume_tick in [*stops, (self.tick_count - 2, 0)]:
            while tick <= last_tick:
                is_last = tick == last_tick
                following = IDLE if is_last else rng.choice([task for task in [IDLE, *tasks] if task != current])
                time_ns = tick * MS + rng.randint(50, 950) * 1000
                if following != current:
                    state = "R" if current == IDLE else rng.choice("SSD+")
                    if current == tasks[1] and "pid_reuse" in self.disturbances and rng.random() < 0.3:
                        state, tasks[1] = "X", (current[0], rng.choice(["worker", f"job{next(reuse_numbers)}"]))
                    self.add_switch(cpu, time_ns, current, state, following)
                    if current != IDLE:
                        self.slices.append((cpu, current, range(since_ns, time_ns)))
                    current, since_ns = following, time_ns
                tick = tick + 1 if is_last else min(tick + rng.randint(1, 30), last_tick)
            tick = resume_tick

    def choose_markers(self, marker_count: int, tid: int) -> list[tuple[int, Task, int]]:
        """Returns the CPU, task and time of markers that thread `tid` writes, in the order of time."""
        slices = [(cpu, task, time) for cpu, task, time in self.slices if task[0] == tid]
        chosen = self.random.choices(slices, k=marker_count) if slices else []
        return sorted(((cpu, task, self.random.choice(time[1:-2000])) for cpu, task, time in chosen), key=lambda it: it[2])

    def add_markers(self) -> None:
        texts = {
            100: ["B|100|load", "E|100", "B|100|compute", "checkpoint", "B|100|inner", "E|100", "C|100|queue|2.5", "E"],
            200: ["B|200|compute", "S|200|request|1", "S|200|request|2", "F|200|request|1", "E|200", "F|200|request|2"],
        }
        if "unmatched_markers" in self.disturbances:
            texts[100] = ["E|100", *texts[100], "B|100|unterminated"]
            texts[200].insert(2, "F|200|request|9")
        for tid, thread_texts in texts.items():
            for (cpu, task, time_ns), text in zip(self.choose_markers(len(thread_texts), tid), thread_texts):
                self.add_record(cpu, marker(time_ns, task, text))

    def generate_rates(self, events: list[str]) -> Iterator[dict[str, float]]:
        """Yields the events per ns of each tick. The load changes in steps, and has noise."""
        rng = self.random
        while True:
            load = rng.choice([0.002, 0.05, 0.3, 1.0]) * rng.uniform(0.5, 1.5)
            ratios = [1.0, *(rng.uniform(0.01, 0.9) for _ in events[1:])]
            for _ in range(rng.randint(5, 120)):
                yield {event: load * ratio * rng.uniform(0.95, 1.05) for event, ratio in zip(events, ratios)}

    def add_samples(self, pmu: Pmu) -> None:
        first_stream = len(self.streams[pmu.cpu])
        turns = f"turns={len(pmu.groups)}" if len(pmu.groups) > 1 else ""
        self.streams[pmu.cpu] += [stream(pmu.scope, events, turns) for events in pmu.groups]
        events = list(dict.fromkeys(event for group in pmu.groups for event in group))
        # A core's counters are also read at each context switch.
        switches = {time_ns // MS: [time_ns] for time_ns in self.switch_times[pmu.cpu] if pmu.scope.startswith("cpu")}
        for tick, rates in zip(range(self.tick_count), self.generate_rates(events)):
            group = tick // ROTATION_TICKS % len(pmu.groups)
            if pmu.offline_ticks and tick == pmu.offline_ticks.start:
                numbers = [first_stream + group, 0, 0, 0, 1]
                self.add_record(pmu.cpu, Record(tick * MS + 1000, IRREGULAR, numbers, b"offline"))
            if tick in pmu.offline_ticks or tick in pmu.lost_ticks:
                continue
            for start_ns, end_ns in pairwise([tick * MS, *switches.get(tick, []), (tick + 1) * MS]):
                counts = [round(rates[event] * (end_ns - start_ns)) for event in pmu.groups[group]]
                interval_ns = self.add_suspend(end_ns) - self.add_suspend(start_ns)
                self.add_record(pmu.cpu, Record(end_ns, SAMPLE, [first_stream + group, interval_ns, *counts]))

    def list_pmus(self) -> list[Pmu]:
        last_cpu, core, l3 = self.cpu_count - 1, ["cpu_cycles", "inst_retired"], ["l3d_cache", "l3d_cache_refill"]
        is_multiplexed = "multiplexing" in self.disturbances
        dsu_groups = [l3, ["bus_access", "l3d_cache_refill"]] if is_multiplexed else [l3]
        core_groups = [core, ["l1d_cache", "l1d_cache_refill"]] if is_multiplexed and self.random.random() < 0.5 else [core]
        pmus = [
            Pmu("dsu_0", 0, dsu_groups),
            Pmu("dsu_1", last_cpu, dsu_groups, self.offline_ticks if "cluster_hotplug" in self.disturbances else range(0)),
            *(Pmu(f"ddr_{index}", 0, [["reads", "writes"]]) for index in range(self.random.randint(1, 2))),
            *(Pmu(f"cpu{cpu}", cpu, core_groups) for cpu in range(last_cpu)),
            Pmu(f"cpu{last_cpu}", last_cpu, core_groups, self.offline_ticks),
        ]
        if not pmus[1].offline_ticks:
            pmus[1].cpu = 0
        self.random.choice(pmus).lost_ticks = self.lost_ticks
        return pmus

    def write_recording(self, path: str) -> None:
        for cpu in range(self.cpu_count):
            self.add_tasks(cpu)
        self.add_markers()
        for pmu in self.list_pmus():
            self.add_samples(pmu)
        rounds: defaultdict[int, defaultdict[int, list[Record]]] = defaultdict(lambda: defaultdict(list))
        for cpu, records in self.records.items():
            for record in records:
                rounds[record.time // ROUND_NS][cpu].append(record)

        def encode_round(index: int) -> tuple[int, bytes]:
            blocks = (block(cpu, START_NS, self.streams[cpu], body(records)) for cpu, records in rounds[index].items())
            return START_NS + (index + 1) * ROUND_NS, b"".join(blocks)

        write(path, map(encode_round, sorted(rounds)))


if __name__ == "__main__":
    Generator(int(sys.argv[1])).write_recording(sys.argv[2])
