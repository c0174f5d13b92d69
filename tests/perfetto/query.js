// SPDX-License-Identifier: GPL-2.0
//
// Runs Perfetto's trace processor on a trace, and prints the column `row` of a query.
// Usage: node query.js ENGINE_DIRECTORY TRACE SQL

"use strict";

const fs = require("fs");
const { startEngine } = require("./engine.js");

const [directory, trace, sql] = process.argv.slice(2);

startEngine(directory).then((engine) => {
  engine.loadTrace(fs.readFileSync(trace));
  console.log(engine.queryLines(sql).join("\n"));
});
