// SPDX-License-Identifier: GPL-2.0
//
// Values and marks at the edges of phases, and around hotplug.

"use strict";

const { deepStrictEqual: equal, match, ok } = require("assert");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { assertMatchesSummary, createRecording, createReport, readSummary } = require("./recordings.js");

test("a phase that starts inside a sample has no peak from before it, and partial phases say so", () => {
  const recording = createRecording("edges");
  return withPage(createReport(recording).file, async (page) => {
    await page.clickElement("#phases tr:nth-child(3) button");
    equal(await page.getRange(), [0.4005, 0.70025]);
    const rows = await page.getRows();
    equal(rows["dsu_0/l3d_cache"].values, ["100.8 M", "100.8 M", "30,200,000"]);
    assertMatchesSummary(rows, readSummary(recording, "--from", "0.4005", "--to", "0.70025"));

    const [, first, , , last] = await page.getTable("#phases");
    equal([first.slice(0, 2), last.slice(0, 2)], [["early (began earlier)", "? 100 ms"], ["endless (did not end)", "? 200 ms"]]);
    equal([rows.Phases.labels[0], rows.Phases.labels[3]], [["early (began earlier)", 0, 0.1], ["endless (did not end)", 0.8, 1]]);
  });
});

test("time offline is hatched, is not scaled into an estimate, and has no values", () => {
  const recording = createRecording("hotplug");
  const report = createReport(recording);
  return withPage(report.file, async (page) => {
    let rows = await page.getRows();
    equal(rows["dsu_1/event8"].values, ["?~ 1 M", "?~ 1 M", "?~ 700,000"]);
    equal(["dsu_1/event0", "dsu_1/event8", "cpu1/cpu_cycles", "cpu1/ipc"].map((name) => rows[name].gaps), Array(4).fill([["", 0.4, 0.7]]));
    equal([rows["cpu0/cpu_cycles"].gaps, rows["cpu0/ipc"].values[0]], [[], "0.5"]);
    assertMatchesSummary(rows, report);

    // CPU 0 has 400 ms at an IPC of 0.5, and CPU 1 has 100 ms at 2.
    await page.selectRange(0.3, 0.7);
    rows = await page.getRows();
    equal(rows.ipc.values[0], "? 0.8");
    assertMatchesSummary(rows, readSummary(recording, "--from", "0.3", "--to", "0.7"));

    await page.selectRange(0.5, 0.6);
    rows = await page.getRows();
    equal(["dsu_1/event8", "cpu1/cpu_cycles"].map((name) => rows[name].values), Array(2).fill(["–", "–", "–"]));
    equal(rows["cpu1/ipc"].values, ["–", "–", ""]);
  });
});

test("the bounds keep the longest phases, and markers from all of the time", () =>
  withPage(createReport(createRecording("crowded")).file, async (page) => {
    const labels = Object.values(await page.getRows()).flatMap((row) => row.labels.map(([name]) => name));
    equal(labels, [11, 10, 9, 8, 7, 6, 5, 4].map((index) => `request${index}`));
    equal((await page.getTable("#phases")).length, 1 + 12);
    match((await page.getTexts("#warnings"))[0], /slices of phases: 4 in all.*omits markers/);
    for (const index of [0, 5, 9]) {
      await page.movePointer(0.05 + index / 10);
      ok((await page.getRows()).Markers.now.includes(`tick${index}`));
    }
  }));
