// SPDX-License-Identifier: GPL-2.0
//
// Each kind of event in a recording, as Perfetto's trace processor shows it.

"use strict";

const assert = require("assert/strict");
const fs = require("fs");
const os = require("os");
const path = require("path");
const { test } = require("node:test");
const { loadExport } = require("./export.js");

/** The time of a row in ms since the start of the recording. */
const TIME = "cast((ts - 10e9) / 1e6 as int)";
const COUNTERS = "counter join counter_track track on track.id = track_id";

/**
 * Exports 10 ms of DSU samples with `counts`, and `events` as [time in ms, task, event].
 * @param {[number, string, string][]} events @param {{counts?: number[], options?: string[]}} settings
 */
async function loadEvents(events, { counts = [1000], options = [] } = {}) {
  const names = counts.map((_, index) => `e${index}`);
  const header = `met_header: device=dsu pmu=dsu_0 cpu=0 period_ns=1000000 events=${names} codes=${[...counts.keys()]}`;
  const sample = `mp_dsu: ${counts.map((count) => count.toString(16))}`;
  const samples = Array.from({ length: 10 }, (_, index) => [index + 1, "<idle>-0", sample]);
  const lines = [[0, "<idle>-0", header], ...events, ...samples]
    .sort(([left], [right]) => left - right)
    .map(([timeMs, task, event]) => `${task} [000] d.h2. ${(10 + timeMs / 1000).toFixed(6)}: ${event}\n`);
  using directory = fs.mkdtempDisposableSync(path.join(os.tmpdir(), "met-perfetto-"));
  const recording = path.join(directory.path, "met.trace");
  fs.writeFileSync(recording, lines.join(""));
  return await loadExport(recording, ...options);
}

const makeMarker = (timeMs, task, text) => [timeMs, task, `tracing_mark_write: ${text}`];

function makeSwitch(timeMs, previous, state, next) {
  const [[previousName, previousTid], [nextName, nextTid]] = [previous.split("-"), next.split("-")];
  const text = `prev_comm=${previousName} prev_pid=${previousTid} prev_prio=120 prev_state=${state}`;
  return [timeMs, previous, `sched_switch: ${text} ==> next_comm=${nextName} next_pid=${nextTid} next_prio=110`];
}

test("counts of 0 do not hide the other values of a reading", async () => {
  const counts = [0, 1, 0, 2, 3, 0, 4, 5, 6, 7, 8, 0, 9, 10];
  const engine = await loadEvents([], { counts });
  const rows = engine.queryRows("name, min(value), max(value)", `${COUNTERS} group by name`);
  assert.deepEqual(rows.sort(), counts.map((count, index) => [`dsu_0/e${index}`, count * 1000, count * 1000]).sort());
});

test("a switch has the task's state and priority, and a wake-up has its waker", async () => {
  const states = ["S", "D", "I", "R+", "R", "T", "Z"];
  const engine = await loadEvents([
    ...states.map((state, index) => makeSwitch(index + 1, `task-${index + 1}`, state, `task-${index + 2}`)),
    [8, "task-8", "sched_waking: comm=task pid=1 prio=120 target_cpu=000"],
    makeSwitch(9, "task-8", "S", "task-1"),
  ]);
  const slices = "sched join thread using (utid) where tid != 0 and ts < 10007e6";
  const expected = states.map((state, index) => [index, state, index ? 110 : 120]);
  assert.deepEqual(engine.queryRows(`${TIME}, end_state, priority`, slices), expected);
  const wakings = "thread_state join thread on thread.utid = waker_utid";
  assert.deepEqual(engine.queryRows(`${TIME}, state, tid`, wakings), [[8, "R", 8]]);
});

test("a reused thread ID is a new thread, with its own slices", async () => {
  const engine = await loadEvents([
    makeSwitch(1, "swapper-0", "R", "old-7"),
    makeMarker(2, "old-7", "first"),
    makeSwitch(3, "old-7", "X", "swapper-0"),
    makeSwitch(4, "swapper-0", "R", "new-7"),
    makeMarker(5, "new-7", "second"),
    makeSwitch(8, "new-7", "S", "swapper-0"),
  ]);
  const source = `slice join thread_track on thread_track.id = track_id join thread using (utid)
    join process using (upid) join sched using (utid)`;
  assert.deepEqual(engine.queryRows("slice.name, thread.name, process.name, sched.dur", source), [
    ["first", "old", "old", 2e6],
    ["second", "new", "new", 4e6],
  ]);
});

const MARKERS = [
  makeMarker(1, "app-7", "S|7|request|1"),
  makeMarker(1, "app-7", "C|7|queue|0.25"),
  makeMarker(2, "app-7", "S|7|request|2"),
  makeMarker(2, "pool-8", "B|7|work"),
  makeMarker(3, "app-7", "E|7"),
  makeMarker(4, "pool-8", "F|7|request|1"),
  makeMarker(5, "app-7", "G|7|disk|read|1"),
  makeMarker(6, "app-7", "F|7|request|2"),
  makeMarker(6, "app-7", "C|7|queue|3"),
  makeMarker(8, "app-7", "H|7|disk|1"),
  makeMarker(9, "pool-8", "I|7|done"),
];

function listSlices(engine) {
  const source = `slice left join thread_track on thread_track.id = track_id left join thread using (utid)
    left join process_track on process_track.id = track_id
    join process on process.upid = ifnull(thread.upid, process_track.upid)`;
  const columns = `${TIME}, slice.name, iif(dur < 0, 'unterminated', dur / 1e6), ifnull(thread.name, process_track.name), pid`;
  return engine.queryRows(columns, source).sort();
}

const listQueueValues = (engine) => engine.queryRows(`${TIME}, value`, `${COUNTERS} where name = 'queue'`);

test("markers are slices on threads and on asynchronous tracks, instants and counters", async () => {
  const engine = await loadEvents(MARKERS);
  assert.deepEqual(listSlices(engine), [
    [1, "request", 3, "request", 7],
    [2, "request", 4, "request", 7],
    [2, "work", "unterminated", "pool", 7],
    [5, "read", 3, "disk", 7],
    [9, "done", 0, "pool", 7],
  ]);
  assert.deepEqual(listQueueValues(engine), [[1, 0.25], [6, 3]]);
});

test("a window starts with the open slices and the latest counter values", async () => {
  const engine = await loadEvents(MARKERS, { options: ["--from", "0.004", "--to", "0.007"] });
  assert.deepEqual(listSlices(engine), [
    [4, "request", 2, "request", 7],
    [4, "work", "unterminated", "pool", 7],
    [5, "read", 2, "disk", 7],
  ]);
  assert.deepEqual(listQueueValues(engine), [[4, 0.25], [6, 3]]);
  assert.deepEqual(engine.queryRows("start_ts, end_ts", "trace_bounds"), [[10004e6, 10007e6]]);
});

test("another tracepoint is an instant with its text", async () => {
  const engine = await loadEvents([[2, "app-7", "kmalloc: bytes_req=64"]]);
  const columns = `${TIME}, slice.name, dur, track.name, extract_arg(arg_set_id, 'debug.text'), extract_arg(arg_set_id, 'debug.task')`;
  const rows = engine.queryRows(columns, "slice join track on track.id = track_id");
  assert.deepEqual(rows, [[2, "kmalloc", 0, "cpu0", "bytes_req=64", "app-7"]]);
});
