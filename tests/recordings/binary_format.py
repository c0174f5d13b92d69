# SPDX-License-Identifier: GPL-2.0
"""Writes binary recordings of version 3, as Documentation/recorder.rst specifies them.

Each function is named after the part of the format that it returns. A task is a thread ID and a name.
"""

import json
import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple

MS = 10**6
SECOND = 10**9
CODES = {"l3d_cache": 0x2B, "l3d_cache_refill": 0x2A, "reads": 101, "writes": 100, "cpu_cycles": 0x11, "inst_retired": 8}


class Record(NamedTuple):
    """`time` is in ns from the start of the record's block."""

    time: int
    kind: int
    numbers: list[int]
    text: bytes | None = None


def sample(time_ns: int, stream_index: int, counts: Iterable[int]) -> Record:
    """Returns a reading of the 1 ms that ends at `time_ns`."""
    return Record(time_ns, 1, [stream_index, MS, *counts])


def gap(time_ns: int, stream_index: int, column_count: int, is_first: bool) -> Record:
    """Returns a reading without values. The first of a gap also reports the reason `reset`."""
    return Record(time_ns, 2, [stream_index, MS, 0, 2**column_count - 1, is_first, *[0] * column_count], b"reset")


def offline_gap(time_ns: int, stream_index: int) -> Record:
    return Record(time_ns, 2, [stream_index, 0, 0, 0, 1], b"offline")


def switch(time_ns: int, previous: tuple[int, str], following: tuple[int, str]) -> Record:
    return Record(time_ns, 4, [previous[0], 120, following[0], 120, ord("S")], f"{previous[1]}\0{following[1]}".encode())


def marker(time_ns: int, task: tuple[int, str], text: str) -> Record:
    return Record(time_ns, 6, [task[0]], f"{task[1]}\0{text}".encode())


def running_task(time_ns: int, task: tuple[int, str]) -> Record:
    """Returns the record of a task that was running when the recording started."""
    return Record(time_ns, 9, [0, task[0], task[0]], task[1].encode())


def stream(scope: str, events: list[str], extra_fields: str = "") -> str:
    pmu = "armv8_pmuv3_0" if scope.startswith("cpu") else scope
    codes = ",".join(hex(CODES.get(event, 0x100 + column)) for column, event in enumerate(events))
    return f"pmu={pmu} owner={scope} period_ns={MS} events={','.join(events)} codes={codes} {extra_fields}".strip()


def encode(kind: int, numbers: list[int], text: bytes | None) -> bytes:
    numbers = numbers if text is None else [*numbers, len(text)]
    width = (max(numbers) | 1).bit_length() + 7 >> 3
    return bytes([kind << 4 | width, len(numbers)]) + b"".join(n.to_bytes(width, "little") for n in numbers) + (text or b"")


def body(records: Iterable[Record]) -> bytes:
    """Encodes `records`. Their times are relative, so the result can be used in many blocks."""
    ordered = sorted(records, key=lambda record: record.time)
    previous_times = [0, *(record.time for record in ordered)]
    return b"".join(encode(it.kind, [it.time - last, *it.numbers], it.text) for it, last in zip(ordered, previous_times))


def block(cpu: int, start_ns: int, streams: list[str], records: bytes) -> bytes:
    descriptors = b"".join(encode(3, [0 if index else start_ns], text.encode()) for index, text in enumerate(streams))
    return encode(8, [cpu, 0, 0, 0, 0, 0, 0], descriptors + records)


def frame(kind: int, time_ns: int, contents: bytes) -> bytes:
    checked_bytes = struct.pack("<IBQ", len(contents), kind, time_ns) + contents
    return struct.pack("<I", zlib.crc32(checked_bytes)) + checked_bytes


def write(path: str, rounds: Iterable[tuple[int, bytes]], ftrace: str = "", command: str = "work") -> None:
    """Each of `rounds` has the time of its end in ns, and its blocks."""
    metadata = {"version": 3, "command": [command], "board": "synthetic", "kernel": "0", "rate": 1000}
    with open(path, "wb") as out:
        out.write(b"\x89MET\r\n\x1a\n" + frame(1, 0, json.dumps(metadata).encode()) + frame(3, 0, ftrace.encode()))
        out.writelines(frame(2, end_ns, blocks) for end_ns, blocks in rounds)
        out.write(frame(4, 0, b""))
