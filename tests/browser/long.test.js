// SPDX-License-Identifier: GPL-2.0
//
// Ten minutes, which have far more samples and switches than the HTML report keeps.

"use strict";

const { deepStrictEqual: equal, match, ok } = require("assert");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { assertMatchesSummary, assertNear, createRecording, createReport, parseValue, readSummary } = require("./recordings.js");

const recording = createRecording("long");
const long = createReport(recording, "--bytes-per-event", "64");
const TALL = { height: 3000 };

test("a spike of 5 ms has its true height, and zooming in finds its edges", () =>
  withPage(
    long.file,
    async (page) => {
      await page.expandLists();
      const rows = await page.getRows();
      equal([rows["ddr_0/reads"].scale, rows["ddr_0/reads"].values[1]], ["100 M", "100 M"]);
      equal(rows["ddr_0/ddr_read_bandwidth"].scale, "6,400");
      for (const name of ["ddr_0/reads", "ddr_0/ddr_read_bandwidth", "ddr_read_bandwidth"]) {
        const columns = await page.findColumnsReaching(name, 0.9);
        equal(columns.length, 1);
        assertNear(columns[0], 412.345 / 600, 0.002);
      }

      let spike;
      for (let step = 0; step < 3; step++) {
        [spike] = await page.findColumnsReaching("ddr_0/reads", 0.9);
        await page.dragPointer(spike - 0.02, spike + 0.03);
        await page.pressKey("Enter");
      }
      const [[from, to], columns] = [await page.getRange(), await page.findColumnsReaching("ddr_0/reads", 0.9)];
      equal([columns[0], columns.at(-1)].map((position) => (from + position * (to - from)).toFixed(3)), ["412.345", "412.350"]);
      match((await page.getTexts("#hint"))[0], /merged here.*--from 412\.3\d* --to 412\.3/);

      await page.selectRange(412.345, 412.35);
      equal((await page.getRows())["ddr_0/reads"].values, ["100 M", "100 M", "500,000"]);
    },
    TALL,
  ));

test("merging keeps totals and tasks' times, and marks what it cannot know", () =>
  withPage(long.file, async (page) => {
    await page.expandLists();
    const rows = await page.getRows();
    ok(assertMatchesSummary(rows, long) > 0);
    equal(long.counters.map(({ name }) => parseValue(rows[name].values[2])), long.counters.map(({ total }) => total));
    equal((await page.getTable("#tasks")).slice(1), [["big-21", "450 s", "75%"], ["small-22", "150 s", "25%"]]);

    await page.selectRange(100.0012, 100.0018);
    const { values } = (await page.getRows())["ddr_3/writes"];
    equal(values.map((value) => value[0]), ["≈", "≤", "≈"]);
  }));

test("a window of it has every sample", () => {
  const window = ["--from", "100", "--to", "101"];
  const part = readSummary(recording, "--from", "100.001", "--to", "100.002");
  return withPage(createReport(recording, ...window).file, async (page) => {
    await page.selectRange(100.001, 100.002);
    const rows = await page.getRows();
    ok(part.counters.length > 0);
    for (const { name, total } of part.counters) {
      equal(rows[name].values[2], total.toLocaleString("en"));
    }
    equal(rows["CPU 0"].values, ["100% busy", "75% big-21", ""]);
  });
});
