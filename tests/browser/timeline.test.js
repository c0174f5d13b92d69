// SPDX-License-Identifier: GPL-2.0
//
// The values and the controls, on the recordings `story` and `multiplexed`.

"use strict";

const { deepStrictEqual: equal, ok } = require("assert");
const fs = require("fs");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { assertMatchesSummary, assertNear, createRecording, createReport, parseValue, readSummary } = require("./recordings.js");

const recording = createRecording("story");
const BYTES = ["--bytes-per-event", "64"];
const story = createReport(recording, ...BYTES);

test("metrics come first, and all values are those of the report", () =>
  withPage(story.file, async (page) => {
    equal(await page.getTexts("summary"), [
      "Metrics",
      "Tasks by CPU",
      "Frequency",
      "Events per second, summed over PMUs or CPUs",
      "Metrics by PMU and CPU",
      "Events per second, by PMU and CPU",
    ]);
    const rows = await page.getRows();
    equal(rows["dsu_0/l3d_cache"].values, ["160 M", "300 M", "160,000,000"]);
    equal(rows.l3_miss_ratio.values, ["47.38", "80", ""]);
    ok(assertMatchesSummary(rows, story) > 0);
  }));

test("phases, tasks, frequency, markers and gaps are where they happened", () =>
  withPage(story.file, async (page) => {
    const rows = await page.getRows();
    equal(rows.Phases.labels, [["warm", 0, 0.4], ["stream", 0.4, 0.7], ["cool (did not end)", 0.7, 1]]);
    equal(rows["Phases, level 2"].labels, [["inner", 0.5, 0.6]]);
    equal(rows["CPU 0"].labels, [["setup-11", 0, 0.4]]);
    equal(rows["CPU 1"].labels, [["streamer-12", 0.4, 0.7], ["tidy-13", 0.7, 0.85]]);
    equal(rows["cpu1/frequency"].values, ["1,150", "2,000", ""]);
    equal([rows["ddr_0/reads"].gaps, rows["ddr_1/reads"].gaps], [[], [["", 0.9, 0.92]]]);
    equal(await page.getTexts("#warnings li"), [
      "Counts are missing from 0.900000 to 0.920000 s (ddr_1: reset). Values marked ? are incomplete.",
      ...story.notes,
    ]);

    await page.movePointer(0.45);
    const atCursor = await page.getRows();
    const names = ["Phases", "Markers", "l3_miss_ratio", "CPU 0", "CPU 1", "cpu1/frequency", "dsu_0/l3d_cache"];
    equal(names.map((name) => atCursor[name].now), ["stream", "checkpoint", "80", "idle", "streamer-12", "2,000", "300 M"]);
    await page.movePointer(0.901);
    equal((await page.getRows()).Gaps.now, "ddr_1: reset");
    await page.movePointer(0.91);
    equal((await page.getRows())["ddr_1/reads"].now, "–");
  }));

test("the table of phases has their metrics and tasks, and selects one", () =>
  withPage(story.file, async (page) => {
    const [titles, ...rows] = await page.getTable("#phases");
    const ratio = titles.indexOf("l3_miss_ratio (%)");
    equal(rows.map((row) => [row[0], row[1], row[ratio], row.at(-1)]), [
      ["warm", "400 ms", "2", "setup-11 100%"],
      ["stream", "300 ms", "80", "streamer-12 100%"],
      ["inner", "100 ms", "80", "streamer-12 100%"],
      ["cool (did not end)", "? 300 ms", "? 10", "tidy-13 ? 50%"],
    ]);
    await page.clickElement("#phases tr:nth-child(2) button");
    equal(await page.getRange(), [0.4, 0.7]);
  }));

test("the values follow a selection", () =>
  withPage(story.file, async (page) => {
    await page.dragPointer(0.65, 0.45);
    const [from, to] = await page.getRange();
    assertNear(from, 0.45, 0.01);
    assertNear(to, 0.65, 0.01);
    equal((await page.getRows()).l3_miss_ratio.values, ["80", "80", ""]);

    // The ratio of the sums is 60.5%, and the mean of the ratios 41%.
    await page.selectRange(0.3, "0,5 s");
    const rows = await page.getRows();
    equal(rows.l3_miss_ratio.values, ["60.5", "80", ""]);
    equal(rows["dsu_0/l3d_cache_refill"].values, ["121 M", "240 M", "24,200,000"]);
    equal(rows["CPU 1"].values, ["50% busy", "50% streamer-12", ""]);
    equal((await page.getTable("#tasks")).slice(1).sort(), [["setup-11", "100 ms", "50%"], ["streamer-12", "100 ms", "50%"]]);
    assertMatchesSummary(rows, readSummary(recording, ...BYTES, "--from", "0.3", "--to", "0.5"));

    await page.fillField("#from", "soon");
    equal((await page.getRows()).l3_miss_ratio.values, ["60.5", "80", ""]);
    await page.clickElement(".curve .plot");
    equal(await page.getRange(), [0, 1]);
  }));

test("all rows zoom and pan together", () =>
  withPage(story.file, async (page) => {
    await page.selectRange(0.3, 0.5);
    await page.clickElement("#zoom-to-range");
    const rows = await page.getRows();
    equal(rows.Phases.labels, [["warm", 0, 0.5], ["stream", 0.5, 1]]);
    equal(rows["CPU 1"].labels, [["streamer-12", 0.5, 1]]);
    for (const name of ["l3_miss_ratio", "ddr_1/reads", "cpu1/frequency"]) {
      assertNear((await page.findColumnsReaching(name, 0.9))[0], 0.5, 0.01);
    }

    await page.pressKey("ArrowRight");
    equal(await page.getRange(), [0.35, 0.55]);
    await page.clickElement("#zoom-out");
    equal(await page.getRange(), [0.25, 0.65]);
    await page.clickElement("#show-all");
    await page.zoomWithWheel(0.8, -100);
    (await page.getRange()).forEach((end, index) => assertNear(end, [0.4, 0.9][index], 0.01));

    await page.fillField("#filter", "DDR_1 writes");
    equal(Object.keys(await page.getRows()).filter((name) => name.includes("/")), ["ddr_1/writes"]);
  }));

test("a window keeps the recording's times, and what began before it", () => {
  const window = createReport(recording, ...BYTES, "--from", "0.5505", "--to", "0.8");
  return withPage(window.file, async (page) => {
    equal(await page.getRange(), [0.5505, 0.8]);
    const rows = await page.getRows();
    equal(rows.Phases.labels, [["stream", 0, 0.6], ["cool (did not end)", 0.6, 1]]);
    equal([rows["cpu1/frequency"].values[1], rows.Gaps, rows.Markers], ["2,000", undefined, undefined]);
    assertMatchesSummary(rows, window);
  });
});

test("a user's formulas give what they give in metctl", () => {
  const formulas = [
    "l3d_cache_refill * 64 / 1e3",
    "max(l3d_cache - 2 * l3d_cache_refill, 7) / duration_time + min(1, 2)",
    "d_ratio(l3d_cache, l3d_cache_refill) + d_ratio(1, 0) + 17 % 5",
    "(3 if l3d_cache > l3d_cache_refill else 5) + (10 if l3d_cache < 1 else 20) + l3d_cache / l3d_cache",
    "l3d_cache / l3d_cache + (1 & 0) + 2 * (1 | 0) + 4 * (1 ^ 1)",
  ];
  const file = `${recording}.json`;
  fs.writeFileSync(file, JSON.stringify(formulas.map((MetricExpr, index) => ({ MetricName: `custom${index}`, MetricExpr }))));
  const custom = createReport(recording, "--metric-file", file);
  return withPage(custom.file, async (page) => {
    const rows = await page.getRows();
    formulas.forEach((_, index) => {
      const { values } = rows[`custom${index}`];
      assertNear(parseValue(values[2] || values[0]), custom.metrics.find(({ name }) => name === `custom${index}`).mean);
    });
  });
});

test("multiplexed counters are estimates, and have no gaps", () =>
  withPage(createReport(createRecording("multiplexed")).file, async (page) => {
    const rows = await page.getRows();
    equal(rows["dsu_0/bus_access"].values, ["~ 7 M", "~ 7 M", "~ 7,000,000"]);
    equal([rows["dsu_0/bus_access"].note, rows["dsu_0/bus_access"].gaps], ["multiplexed, ran 50% of the time", []]);
    equal(rows.l3_miss_ratio.values, ["~ 25", "~ 25", ""]);
    equal(rows["dsu_0/l3d_cache_refill"].values[0], "262.5 M");
    await page.selectRange(0.3, 0.5);
    equal((await page.getRows()).l3_miss_ratio.values[0], "~ 25");
  }));

test("a phone in the dark has the whole width for plots, and selects by touch", () =>
  withPage(
    story.file,
    async (page) => {
      equal(await page.evaluate(() => [innerWidth, document.documentElement.scrollWidth]), [360, 360]);
      ok((await page.getBox(".curve .plot")).width > 330);
      const colors = await page.evaluate(() => ["backgroundColor", "color"].map((name) => getComputedStyle(document.body)[name]));
      equal(colors.map((color) => parseValue(color) > 128), [false, true]);
      await page.evaluate(() => document.querySelector(".curve .plot").scrollIntoView({ block: "center" }));
      await page.dragPointer(0.45, 0.65);
      equal((await page.getRows()).l3_miss_ratio.values[0], "80");
    },
    { width: 360, height: 740, isPhone: true, isDark: true },
  ));
