// SPDX-License-Identifier: GPL-2.0
//
// Machines with 64 and 512 CPUs.

"use strict";

const { deepStrictEqual: equal, ok } = require("assert");
const fs = require("fs");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { assertMatchesSummary, createRecording, createReport } = require("./recordings.js");

const listNames = async (page, pattern) => Object.keys(await page.getRows()).filter((name) => pattern.test(name));

test("64 CPUs sort by load, keep each task's time, filter by task, and expand", () => {
  const report = createReport(createRecording("server"));
  return withPage(report.file, async (page) => {
    const [, first, second, third] = await page.getTable("#tasks");
    equal([first, second].sort(), [["migrant-7", "10 s", "100%"], ["pinned-8", "10 s", "100%"]]);
    ok(third[0].startsWith("worker62-"));
    equal((await page.getRows())["CPU 63"].values, ["≈ 100% busy", "≈ 100% pinned-8", ""]);

    equal(await listNames(page, /^CPU/), Array.from({ length: 16 }, (_, index) => `CPU ${63 - index}`));
    equal((await listNames(page, /^cpu\d+\/ipc/))[0], "cpu63/ipc");
    await page.clickElement("#sort");
    equal((await listNames(page, /^CPU/)).slice(0, 2), ["CPU 0", "CPU 1"]);

    await page.fillField("#filter", "worker17-");
    equal(Object.keys(await page.getRows()), ["CPU 17"]);
    equal((await page.getTable("#tasks")).length, 1 + 6);

    await page.fillField("#filter", " ");
    await page.expandLists();
    equal([(await listNames(page, /^CPU/)).length, (await page.getTable("#tasks")).length], [64, 1 + 2 + 63 * 6]);
    assertMatchesSummary(await page.getRows(), report);

    await page.selectRange(2.0003, 7.0003);
    const runtimes = new Map((await page.getTable("#tasks")).slice(1, 3));
    equal([runtimes.get("migrant-7"), runtimes.get("pinned-8")], ["≈ 5 s", "≈ 5 s"]);
  });
});

test("512 CPUs with 64 events each have a bounded size, and exact totals", () => {
  const report = createReport(createRecording("largest"));
  ok(fs.statSync(report.file).size < 12e6);
  return withPage(report.file, async (page) => {
    let rows = await page.getRows();
    ok(Object.keys(rows).length < 100);
    equal((await listNames(page, /^cpu\d+\//))[0], "cpu300/ipc");

    await page.fillField("#filter", "event61");
    rows = await page.getRows();
    const [counters, events] = [report.counters, report.events].map((list) => list.filter(({ name }) => name in rows));
    equal([counters.length, events.length], [16, 1]);
    assertMatchesSummary(rows, { counters, events, metrics: [] });
  });
});
