# SPDX-License-Identifier: GPL-2.0
"""Writes a recording whose values are known. Usage: make.py NAME PATH"""

import random
import sys

from binary_format import (
    MS,
    SECOND,
    block,
    body,
    gap,
    marker,
    offline_gap,
    running_task,
    sample,
    stream,
    switch,
    write,
)

START_NS = 5 * SECOND
IDLE = (0, "swapper")
DSU = stream("dsu_0", ["l3d_cache", "l3d_cache_refill"])
HOSTILE = "</script><img/src=x/onerror=document.title='hacked'>"


def write_story(path: str) -> None:
    """One second: the miss ratio is 2% until 0.4 s, 80% until 0.7 s, and then 10%."""
    setup, streamer, tidy = (11, "setup"), (12, "streamer"), (13, "tidy")
    first = [switch(0, IDLE, setup), marker(0, setup, "B|11|warm"), marker(400 * MS, setup, "E|11")]
    first.append(switch(400 * MS, setup, IDLE))
    second = [switch(400 * MS, IDLE, streamer)]
    markers = [(400, "B|11|stream"), (450, "checkpoint"), (500, "B|11|inner"), (600, "E|11"), (700, "E|11")]
    second += [marker(ms * MS, streamer, text) for ms, text in markers]
    second += [switch(700 * MS, streamer, tidy), marker(700 * MS, tidy, "B|11|cool"), switch(850 * MS, tidy, IDLE)]
    for ms in range(1000):
        accesses, misses = (100_000, 2_000) if ms < 400 else (300_000, 240_000) if ms < 700 else (100_000, 10_000)
        end_ns = (ms + 1) * MS
        first += [sample(end_ns, 0, [accesses, misses]), sample(end_ns, 1, [misses // 2, 1000])]
        second.append(gap(end_ns, 0, 2, ms == 900) if 900 <= ms < 920 else sample(end_ns, 0, [misses // 2, 1000]))
    channels = [stream(f"ddr_{number}", ["reads", "writes"]) for number in range(2)]
    blocks = block(0, START_NS, [DSU, channels[0]], body(first)) + block(1, START_NS, channels[1:], body(second))
    frequencies = "".join(
        f"          <idle>-0       [001] .....     {time:.6f}: cpu_frequency: state={mhz}000 cpu_id=1\n"
        for time, mhz in [(5.0, 1000), (5.4, 2000), (5.7, 500)]
    )
    write(path, [(START_NS + SECOND, blocks)], frequencies)


def write_multiplexed(path: str) -> None:
    """One second of two groups, which multiplexing rotates every 10 ms. Refills are in both, under different loads."""
    names = (["l3d_cache", "l3d_cache_refill"], ["l3d_cache_refill", "bus_access"])
    groups = [stream("dsu_0", events, "turns=2") for events in names]
    counts = [[100_000, 25_000], [500_000, 7_000]]
    samples = body(sample((ms + 1) * MS, ms // 10 % 2, counts[ms // 10 % 2]) for ms in range(1000))
    write(path, [(START_NS + SECOND, block(0, START_NS, groups, samples))])


def write_long(path: str) -> None:
    """Ten minutes of noise, in which two tasks alternate. From 412.345 s, 5 ms have ten times the reads."""
    rng = random.Random(1)
    big, small = (21, "big"), (22, "small")
    channels = [stream(f"ddr_{number}", ["reads", "writes"]) for number in range(8)]
    noise = [[[rng.randint(8_000, 12_000) for _ in range(2)] for _ in channels] for _ in range(1000)]

    def encode_second(spike: range) -> bytes:
        records = []
        for ms, rows in enumerate(noise):
            records += [switch(ms * MS, small, big), switch(ms * MS + 3 * MS // 4, big, small)]
            rows = [[100_000, rows[0][1]], *rows[1:]] if ms in spike else rows
            records += [sample((ms + 1) * MS, channel, counts) for channel, counts in enumerate(rows)]
        return body(records)

    normal, spiked = encode_second(range(0)), encode_second(range(345, 350))
    blocks = (block(0, START_NS + index * SECOND, channels, spiked if index == 412 else normal) for index in range(600))
    write(path, ((START_NS + (index + 1) * SECOND, data) for index, data in enumerate(blocks)))


def write_hostile(path: str) -> None:
    """Every name is markup."""
    task = (31, "<img src=x>&lt;")
    records = [switch(0, IDLE, task), marker(0, task, f"B|31|{HOSTILE}"), marker(50 * MS, task, f"<!--{HOSTILE}")]
    records += [sample((ms + 1) * MS, 0, [1000, 500, 1]) for ms in range(100)]
    descriptor = stream("dsu_0", ["l3d_cache", "l3d_cache_refill", HOSTILE])
    write(path, [(START_NS + SECOND, block(0, START_NS, [descriptor], body(records)))], command=HOSTILE)


def write_edges(path: str) -> None:
    """One second of phases with long names. The load falls to a tenth at 400.5 ms, where the second one begins.

    One more phase begins before the recording, and another does not end.
    """
    task, prefix = (41, "trainer"), "model.encoder.layers.attention.scaled_dot_product.forward_pass.with_"
    texts = [(0, "B|41|early"), (110, "E|41"), (110, f"B|41|{prefix}queries"), (410.5, "E|41")]
    texts += [(410.5, f"B|41|{prefix}weights"), (710.25, "E|41"), (810, "B|41|endless")]
    records = [marker(round(ms * MS), task, text) for ms, text in texts]
    for ms in range(1000):
        accesses = 1_000_000 if ms < 400 else 550_000 if ms == 400 else 100_000
        records.append(sample((ms + 11) * MS, 0, [accesses, accesses // 10]))
    write(path, [(START_NS + 2 * SECOND, block(0, START_NS, [DSU], body(records)))])


def write_hotplug(path: str) -> None:
    """One second in which CPU 1 and its DSU, which multiplexes 9 events, are offline from 0.4 to 0.7 s."""
    events, core = [f"event{number}" for number in range(9)], ["cpu_cycles", "inst_retired"]
    streams = [stream("cpu1", core), stream("dsu_1", events[:6], "turns=2"), stream("dsu_1", events[6:], "turns=2")]
    first = [sample((ms + 1) * MS, 0, [1_000_000, 500_000]) for ms in range(1000)]
    second = [offline_gap(400 * MS + 1000, index) for index in (0, 2)]
    for ms in [*range(400), *range(700, 1000)]:
        group = ms // 10 % 2
        second += [sample((ms + 1) * MS, 0, [1_000_000, 2_000_000]), sample((ms + 1) * MS, 1 + group, [1000] * (6 - 3 * group))]
    blocks = block(0, START_NS, [stream("cpu0", core)], body(first)) + block(1, START_NS, streams, body(second))
    write(path, [(START_NS + SECOND, blocks)])


def write_server(path: str) -> None:
    """Ten seconds of 64 CPUs, with more slices than the HTML report keeps.

    `migrant` always runs, and moves to the next of CPUs 0 to 62 every ms. Six workers share the rest of
    each of those CPUs, whose load rises with its number. `pinned` has run on CPU 63 since before the recording.
    """
    migrant, pinned, rng = (7, "migrant"), (8, "pinned"), random.Random(1)

    def encode_round(cpu: int) -> bytes:
        records = []
        for ms in range(500):
            cycles = (cpu + 1) * 10_000 + rng.randrange(1000)
            records.append(sample((ms + 1) * MS, 0, [cycles, cycles // 2]))
            is_migrant = ms % 63 == cpu
            task = migrant if is_migrant else (1000 + 6 * cpu + ms % 6, f"worker{cpu}")
            runtime_ns = MS if is_migrant else (cpu + 10) * 10_000
            if cpu < 63:
                records += [switch(ms * MS, IDLE, task), switch(ms * MS + runtime_ns, task, IDLE)]
        return body(records)

    bodies = [encode_round(cpu) for cpu in range(64)]

    def encode_blocks(start_ns: int) -> bytes:
        blocks = [block(63, start_ns, [], body([running_task(0, pinned)._replace(time=start_ns)]))] if start_ns == START_NS else []
        blocks += [block(cpu, start_ns, [stream(f"cpu{cpu}", ["cpu_cycles", "inst_retired"])], bodies[cpu]) for cpu in range(64)]
        return b"".join(blocks)

    write(path, ((start_ns + 500 * MS, encode_blocks(start_ns)) for start_ns in range(START_NS, START_NS + 10 * SECOND, 500 * MS)))


def write_largest(path: str) -> None:
    """200 ms of 512 CPUs with 64 events each, and no tasks. CPU 300 has ten times the counts of the others."""
    rng, events = random.Random(1), ["cpu_cycles", "inst_retired", *(f"event{number}" for number in range(62))]
    normal, busy = (
        body(sample((ms + 1) * MS, 0, [factor * rng.randint(8_000, 12_000) for _ in events]) for ms in range(200)) for factor in (1, 10)
    )
    blocks = (block(cpu, START_NS, [stream(f"cpu{cpu}", events)], busy if cpu == 300 else normal) for cpu in range(512))
    write(path, [(START_NS + SECOND, b"".join(blocks))])


def write_crowded(path: str) -> None:
    """One second with 10,000 instant markers, and 12 concurrent phases of which the last is the longest."""
    task = (51, "server")
    records = [sample((ms + 1) * MS, 0, [1000, 500]) for ms in range(1000)]
    records += [marker(index * 100_000, task, f"tick{index // 1000}") for index in range(10_000)]
    for index in range(12):
        records += [marker(index * MS, task, f"S|51|request{index}|1"), marker((index + 1) * 80 * MS, task, f"F|51|request{index}|1")]
    write(path, [(START_NS + 2 * SECOND, block(0, START_NS, [DSU], body(records)))])


if __name__ == "__main__":
    globals()[f"write_{sys.argv[1]}"](sys.argv[2])
