// SPDX-License-Identifier: GPL-2.0
//
// The report's JavaScript computes what metctl does, for random ranges of random recordings.
// Usage: node ranges.test.js [SEED_COUNT]

"use strict";

const { deepStrictEqual: equal, ok } = require("assert");
const fs = require("fs");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { assertMatchesSummary, assertNear, createRandom, createRandomRecording, createRecording, createReport, parseValue, readSummary } = require("./recordings.js");

const SEED_COUNT = Number(process.argv[2] ?? 6);
const RANGES_PER_SEED = 6;
const OPTIONS = ["--bytes-per-event", "64"];
const SECONDS_BY_UNIT = { ns: 1e-9, µs: 1e-6, ms: 1e-3, s: 1 };

/** Returns a range of any length. Half of them have an edge near a gap, lost data or a suspend. */
function chooseRange(getRandom, { start, seconds, gaps, holes, suspends }) {
  const disturbances = [...gaps, ...holes, ...suspends].flatMap((it) => [it.time - start, it.time - start + (it.seconds ?? 0)]);
  const disturbance = disturbances[Math.floor(getRandom() * 2 * disturbances.length)];
  const edge = disturbance === undefined ? getRandom() * seconds : disturbance + (getRandom() - 0.5) * 0.004;
  const length = seconds * 0.001 ** getRandom() * (getRandom() < 0.5 ? -1 : 1);
  const decimalCount = getRandom() < 0.25 ? 3 : 7;
  const edges = [edge, edge + length].map((time) => Math.max(0, Math.min(seconds - 0.001, time)).toFixed(decimalCount));
  const [from, to] = edges.sort((a, b) => a - b);
  return from === to ? chooseRange(getRandom, { start, seconds, gaps, holes, suspends }) : [from, to];
}

async function assertMatchesPage(page, summary, label) {
  const rows = await page.getRows();
  const exactCount = assertMatchesSummary(rows, summary, { label });
  const counterNames = new Set(summary.counters.map(({ name }) => name));
  for (const name of Object.keys(rows).filter((name) => /^[a-z]+_?\d+\//.test(name) && rows[name].values[2] !== "")) {
    equal(rows[name].values[2] !== "–", counterNames.has(name), `${label} ${name} has the total '${rows[name].values[2]}'`);
  }
  const runtimes = new Map((await page.getTable("#tasks")).slice(1));
  for (const { task, seconds } of summary.running) {
    const text = runtimes.get(task) ?? "0 s";
    assertNear(parseValue(text) * SECONDS_BY_UNIT[text.split(" ").at(-1)], seconds, 0.001, `${label} the runtime of ${task}`);
  }
  return exactCount;
}

test("every total, mean, peak, mark and runtime is that of report --from --to", () =>
  withPage(createReport(createRecording("story")).file, async (page) => {
    let exactCount = 0;
    for (let seed = 1; seed <= SEED_COUNT; seed++) {
      const [recording, getRandom] = [createRandomRecording(seed), createRandom(seed)];
      const report = createReport(recording, ...OPTIONS);
      await page.openFile(report.file);
      await page.expandLists();
      await assertMatchesPage(page, report, `seed ${seed}:`);
      for (let index = 0; index <= RANGES_PER_SEED; index++) {
        const [from, to] = chooseRange(getRandom, report);
        const options = [...OPTIONS, "--from", from, "--to", to];
        // The last range is the window of a report of its own.
        const isWindow = index === RANGES_PER_SEED;
        const summary = (isWindow ? createReport : readSummary)(recording, ...options);
        await (isWindow ? page.openFile(summary.file) : page.evaluate((hash) => void (location.hash = hash), `select=${from}-${to}`));
        await page.expandLists();
        exactCount += await assertMatchesPage(page, summary, `seed ${seed}, from ${from} to ${to}:`);
      }
    }
    ok(exactCount > 100 * SEED_COUNT, `only ${exactCount} values were compared`);
  }, { height: 400 }));

test("the board's recordings have the values of report", async () => {
  for (const version of [3, 4]) {
    const report = createReport(`${__dirname}/../../tools/metctl/tests/version-${version}/record.met`, ...OPTIONS);
    await withPage(report.file, async (page) => {
      await page.expandLists();
      ok((await assertMatchesPage(page, report, `version ${version}:`)) > 0, "no value was compared");
    });
  }
});

test("with merged samples, each value is that of report --from --to, or is marked", async () => {
  for (let seed = 1; seed <= SEED_COUNT; seed += 3) {
    // So many metrics share the report's buckets that every series is merged. The filter hides them.
    const [recording, getRandom] = [createRandomRecording(seed), createRandom(seed)];
    const metrics = Array.from({ length: 1000 }, (_, index) => ({ MetricName: `extra${index}`, MetricExpr: "inst_retired / cpu_cycles" }));
    fs.writeFileSync(`${recording}.json`, JSON.stringify(metrics));
    const { file } = createReport(recording, ...OPTIONS, "--metric-file", `${recording}.json`);
    await withPage(file, async (page) => {
      const report = readSummary(recording, ...OPTIONS);
      await page.fillField("#filter", "_");
      await page.expandLists();
      const compareRows = async (summary, options) => {
        const rows = await page.getRows();
        assertMatchesSummary(rows, { ...summary, metrics: summary.metrics.filter(({ name }) => name in rows) }, options);
        return JSON.stringify(rows);
      };
      let texts = await compareRows(report, { label: `seed ${seed}:` });
      for (let index = 0; index < 2 * RANGES_PER_SEED; index++) {
        const [from, to] = chooseRange(getRandom, report);
        await page.evaluate((hash) => void (location.hash = hash), `select=${from}-${to}&filter=_`);
        await page.waitForFrames();
        const summary = readSummary(recording, ...OPTIONS, "--from", from, "--to", to);
        texts += await compareRows(summary, { label: `seed ${seed}, from ${from} to ${to}:`, isMerged: true });
      }
      ok(texts.includes("≈") && texts.includes("≤"), "no samples were merged");
    }, { height: 400 });
  }
});
