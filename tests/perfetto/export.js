// SPDX-License-Identifier: GPL-2.0
//
// Runs $METCTL, and loads its traces into the trace processor in $PERFETTO_ENGINE.

"use strict";

const assert = require("assert/strict");
const { execFileSync } = require("child_process");
const { startEngine } = require("./engine.js");

const enginePromise = startEngine(process.env.PERFETTO_ENGINE);

/** Returns the output of `metctl report`. @param {string} recording @param {string[]} options */
const runReport = (recording, ...options) =>
  execFileSync(process.env.METCTL, ["report", recording, ...options], { maxBuffer: 1 << 28, stdio: "pipe" });

/** Returns the engine with the exported recording loaded. @param {string} recording @param {string[]} options */
async function loadExport(recording, ...options) {
  const engine = await enginePromise;
  engine.loadTrace(runReport(recording, ...options, "--perfetto", "-"));
  assert.deepEqual(engine.queryRows("name, value", "stats where severity != 'info' and value > 0"), []);
  return engine;
}

module.exports = { loadExport, runReport };
