// SPDX-License-Identifier: GPL-2.0
//
// Creates recordings and their reports, and compares the HTML report's values with those of --json.

"use strict";

const { deepStrictEqual: equal, ok } = require("assert");
const { execFileSync } = require("child_process");
const fs = require("fs");
const os = require("os");
const path = require("path");

const temporaryDirectory = fs.mkdtempSync(path.join(os.tmpdir(), "html-report"));
process.on("exit", () => fs.rmSync(temporaryDirectory, { recursive: true }));

function runGenerator(script, argument, fileName) {
  const file = path.join(temporaryDirectory, fileName);
  execFileSync("python3", ["-B", path.join(__dirname, "../recordings", script), argument, file]);
  return file;
}

/** Writes a recording of tests/recordings/make.py, and returns its path. */
const createRecording = (name, fileName = `${name}.trace`) => runGenerator("make.py", name, fileName);

const createRandomRecording = (seed) => runGenerator("random_recording.py", String(seed), `random${seed}.trace`);

/** Returns the output of `metctl report --json`. */
const readSummary = (recording, ...options) =>
  JSON.parse(execFileSync(process.env.METCTL, ["report", recording, "--json", ...options], { maxBuffer: 1 << 28, stdio: "pipe" }));

/** Returns the output of --json, with the path of the HTML report as `file`. */
function createReport(recording, ...options) {
  const file = path.join(fs.mkdtempSync(path.join(temporaryDirectory, "report")), "report.html");
  return { file, ...readSummary(recording, "--html", file, ...options) };
}

/** Returns the number in a displayed value, or null if it has none. */
function parseValue(text) {
  const [, digits, prefix] = text.replaceAll(",", "").match(/(-?[\d.]+) ?([kMGT]?)/) ?? [];
  return digits === undefined ? null : digits * 1000 ** " kMGT".indexOf(prefix || " ");
}

const assertNear = (actual, expected, relativeTolerance = 0.001, label = "the value") =>
  ok(Math.abs(actual - expected) <= relativeTolerance * Math.abs(expected), `${label} is ${actual}, expected ${expected}`);

/** Returns the counters, event sums and metrics of `summary` that have rows, with their mean, peak and total. */
function listExpectedRows({ counters, events, metrics }, rows) {
  const toRow = (it) => ({ ...it, values: [it.mean_rate, it.peak_rate, it.total] });
  // A sum of one counter, and the metric of a PMU that is the only one of its kind, have no rows of their own.
  const findMetricRow = ({ name }) => (name in rows ? name : name.replace(/^\w+\//, ""));
  return [
    ...counters.map(toRow),
    ...events.filter(({ name }) => name in rows).map(toRow),
    ...metrics.map((it) => ({ ...it, name: findMetricRow(it), values: [it.mean, it.peak] })),
  ];
}

/**
 * Asserts that `rows` have the values and marks of `summary`. With `isMerged`, a value may instead be
 * marked as approximate, or as an upper bound that holds. Returns how many values were not.
 */
function assertMatchesSummary(rows, summary, { label = "", isMerged = false } = {}) {
  let exactCount = 0;
  for (const { name, values, coverage, incomplete } of listExpectedRows(summary, rows)) {
    values.forEach((expected, index) => {
      const text = rows[name].values[index];
      const [actual, description] = [parseValue(text), `${label} the ${["mean", "peak", "total"][index]} of ${name} ('${text}')`];
      if (isMerged && /[≈≤]/.test(text)) {
        ok(!text.includes("≤") || actual >= 0.999 * expected, `${description} is below ${expected}`);
      } else if (expected === null || actual === null) {
        equal(actual, expected, `${description} is not ${expected}`);
      } else {
        const isFullCount = index === 2 && expected < 1e11;
        assertNear(actual, expected, isFullCount ? 0 : 0.001, description);
        const expectedMarks = (incomplete ? "?" : "") + (coverage === undefined ? "" : "~");
        equal(text.match(/^[?~≈≤]*/)[0], expectedMarks, `${description} should have the marks '${expectedMarks}'`);
        exactCount++;
      }
    });
  }
  return exactCount;
}

/** Returns a function that yields repeatable numbers from 0 to 1. */
function createRandom(seed) {
  let state = seed * 7919 + 104729;
  return () => (state = (state * 48271) % 2147483647) / 2147483647;
}

module.exports = { assertMatchesSummary, assertNear, createRandom, createRandomRecording, createRecording, createReport, parseValue, readSummary };
