// SPDX-License-Identifier: GPL-2.0
//
// Perfetto's trace processor finds the values of `metctl report` in the output of --perfetto.
// Usage: node agreement.test.js [BOARD_RECORDING]. Without an argument, it uses random recordings.

"use strict";

const assert = require("assert/strict");
const { execFileSync } = require("child_process");
const fs = require("fs");
const os = require("os");
const path = require("path");
const { test } = require("node:test");
const { loadExport, runReport } = require("./export.js");

const SEED_COUNT = Number(process.env.SEED_COUNT ?? 12);
const GENERATOR = path.join(__dirname, "../recordings/random_recording.py");

const toNanoseconds = (seconds) => Math.round(seconds * 1e9);

function assertNear(actual, expected, label) {
  assert.ok(Math.abs(actual - expected) <= 1e-9 * Math.abs(expected), `${label}: ${actual}, expected ${expected}`);
}

/** The points of a counter track, as [time in ns, value]. */
class Track {
  constructor(points = []) {
    this.points = points;
  }

  /** Returns the value that Perfetto shows at `timeNs`. */
  getValue(timeNs) {
    let [low, high] = [0, this.points.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = this.points[middle][0] <= timeNs ? [middle + 1, high] : [low, middle];
    }
    return this.points[low - 1]?.[1];
  }
}

/** Returns a function from a name to its track, which is empty if the trace lacks it. */
function readTracks(engine) {
  const source = "(select * from counter join counter_track track on track.id = track_id order by ts)";
  const rowsByName = Map.groupBy(engine.queryRows("name, ts, value", source), ([name]) => name);
  const tracks = new Map([...rowsByName].map(([name, rows]) => [name, new Track(rows.map((row) => row.slice(1)))]));
  return (name) => tracks.get(name) ?? new Track();
}

/** The mean of each rate outside its gaps is the report's, and an exact total is its integral. */
function checkCounters(getTrack, report, window) {
  for (const counter of report.counters.filter((it) => it.mean_rate !== null)) {
    const [rate, gap] = [getTrack(counter.name), getTrack(`${counter.name} gap`)];
    const times = [...rate.points, ...gap.points].map(([timeNs]) => timeNs).sort((left, right) => left - right);
    let [count, runningNs] = [0, 0];
    for (const [index, startNs] of times.entries()) {
      if (!gap.getValue(startNs)) {
        const durationNs = (times[index + 1] ?? window.endNs) - startNs;
        count += (rate.getValue(startNs) * durationNs) / 1e9;
        runningNs += durationNs;
      }
    }
    // A rate also holds for the microseconds between its PMU's last reading and the end of the recording.
    const tolerance = window.isSynthetic ? 1e-6 : 5e-3;
    const isNear = (actual, expected) => Math.abs(actual - expected) <= tolerance * expected + 1;
    const meanRate = (count * 1e9) / runningNs;
    assert.ok(isNear(meanRate, counter.mean_rate), `${counter.name}: mean ${meanRate}, expected ${counter.mean_rate}`);
    if (!counter.incomplete && !counter.coverage && report.suspends.length === 0) {
      assert.ok(isNear(count, counter.total), `${counter.name}: total ${count}, expected ${counter.total}`);
      assert.deepEqual(gap.points, [], `${counter.name} is exact`);
    }
  }
}

/** Each cell of --csv --wide is shown at the end of its step, and nothing else is shown as measured. */
function checkMetrics(getTrack, report, wideCsv) {
  const [titles, ...rows] = wideCsv.trim().split("\n").map((line) => line.split(","));
  let fractionCount = 0;
  for (const metric of report.metrics) {
    // The only instance of a metric has the track of the total.
    const baseName = metric.name.split("/").at(-1);
    const instanceCount = report.metrics.filter((it) => it.name.endsWith(`/${baseName}`)).length;
    const name = (instanceCount === 1 ? baseName : metric.name) + (metric.unit ? ` (${metric.unit})` : "");
    const [track, gap, estimated] = ["", " gap", " estimated"].map((suffix) => getTrack(name + suffix));
    const column = titles.indexOf(metric.name);
    for (const row of rows) {
      const timeNs = toNanoseconds(report.start) + toNanoseconds(Number(row[0])) - 1;
      const value = gap.getValue(timeNs) || estimated.getValue(timeNs) ? undefined : track.getValue(timeNs);
      if (row[column] === "") {
        assert.equal(value, undefined, `${name} at ${row[0]} s`);
      } else {
        assertNear(value, Number(row[column]), `${name} at ${row[0]} s`);
        fractionCount += Number(!Number.isInteger(value));
      }
    }
  }
  assert.ok(fractionCount > rows.length, `only ${fractionCount} metric values are fractions`);
}

/** A phase lasts as long as any of its slices is open. */
function checkPhases(engine, report, { startNs, endNs }) {
  const source = "(select * from slice where dur != 0 and name != 'suspend' order by ts)";
  const slicesByName = Map.groupBy(engine.queryRows("name, ts, dur", source), ([name]) => name);
  const actual = [...slicesByName].map(([name, slices]) => {
    let [durationNs, coveredUntilNs] = [0, startNs];
    for (const [, sliceStartNs, sliceNs] of slices) {
      const sliceEndNs = sliceNs < 0 ? endNs : Math.min(sliceStartNs + sliceNs, endNs);
      durationNs += Math.max(0, sliceEndNs - Math.max(sliceStartNs, coveredUntilNs));
      coveredUntilNs = Math.max(coveredUntilNs, sliceEndNs);
    }
    return [name, durationNs, slices.some(([, , sliceNs]) => sliceNs < 0)];
  });
  const expected = report.phases.map((phase) => [phase.name, toNanoseconds(phase.seconds), phase.unterminated ?? false]);
  assert.deepEqual(actual.sort(), expected.sort());
}

/** Compares the CPU time of each row of `table`, which is `thread` or `process`, with `groups`. */
function checkRuntimes(engine, table, groups, { startNs, endNs }) {
  const [id, key] = table === "thread" ? ["tid", "utid"] : ["pid", "upid"];
  const actual = engine.queryRows(
    "label, runtime",
    `(select ${table}.name || '-' || ${id} as label, sum(max(0, min(ts + dur, ${endNs}) - max(ts, ${startNs}))) as runtime
      from sched join thread using (utid) left join process using (upid)
      where tid != 0 group by ${key} having runtime > 0)`,
  );
  const busyGroups = groups.filter((group) => group.name !== "<idle>");
  const expected = busyGroups.map((group) => [group.name.replace(/#\d+$/, ""), toNanoseconds(group.seconds)]);
  assert.notEqual(expected.length, 0);
  assert.deepEqual(actual.sort(), expected.sort());
}

async function checkRecording(recording, isSynthetic, ...windowOptions) {
  const options = ["--bytes-per-event", "64", ...windowOptions];
  const getReport = (grouping) => JSON.parse(runReport(recording, ...options, "--json", "--by", grouping));
  const [engine, report] = [await loadExport(recording, ...options), getReport("task")];
  const startNs = toNanoseconds(report.start) + toNanoseconds(report.from);
  const window = { startNs, endNs: startNs + toNanoseconds(report.seconds), isSynthetic };
  const getTrack = readTracks(engine);
  checkCounters(getTrack, report, window);
  checkMetrics(getTrack, report, String(runReport(recording, ...options, "--csv", "--wide")));
  checkPhases(engine, report, window);
  checkRuntimes(engine, "thread", report.tasks, window);
  if (!isSynthetic) {
    checkRuntimes(engine, "process", getReport("process").processes, window);
  }
  if (windowOptions.length === 0) {
    const expected = report.suspends.map((it) => [toNanoseconds(it.time), toNanoseconds(it.seconds)]);
    assert.deepEqual(engine.queryRows("ts, dur", "slice where name = 'suspend'"), expected);
  }
  return { getTrack, report };
}

if (process.argv[2]) {
  test("the board's recording", async () => {
    const { getTrack } = await checkRecording(process.argv[2], false);
    for (const name of ["l3_miss_ratio (%)", "ddr_bandwidth (MB/s)"]) {
      assert.ok(getTrack(name).points.length > 100, name);
    }
  });
} else {
  for (let seed = 0; seed < SEED_COUNT; seed++) {
    test(`the random recording with seed ${seed}`, async () => {
      using directory = fs.mkdtempDisposableSync(path.join(os.tmpdir(), "met-perfetto-"));
      const recording = path.join(directory.path, "met.trace");
      execFileSync("python3", ["-B", GENERATOR, String(seed), recording]);
      const { report } = await checkRecording(recording, true);
      if (seed % 3 === 1) {
        await checkRecording(recording, true, "--from", "0.0153", "--to", (report.seconds - 0.0153).toFixed(4));
      }
    });
  }
}
