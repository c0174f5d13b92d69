// SPDX-License-Identifier: GPL-2.0
//
// The demo's HTML report shows the load that the workload set in the device models.
// Usage: node demo.test.js REPORT [SCREENSHOT]; the screenshot is the README's.

"use strict";

const { deepStrictEqual: equal, match } = require("assert");
const fs = require("fs");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { assertNear, parseValue } = require("./recordings.js");

const [file, screenshotPath] = process.argv.slice(2);

/** The thread, and the millions of accesses, misses and writebacks a second. */
const EXPECTED = { parse: ["parser", 90, 11, 6], join: ["hash-join", 150, 108, 30], score: ["scorer", 120, 3, 1] };

test("which phase is memory-bound, and which task ran", () =>
  withPage(
    file,
    async (page) => {
      const [titles, ...phases] = await page.getTable("#phases");
      equal(phases.map(([name]) => name), Object.keys(EXPECTED));
      for (const row of phases) {
        const [thread, accesses, misses, writebacks] = EXPECTED[row[0]];
        assertNear(parseValue(row[titles.indexOf("l3_miss_ratio (%)")]), (100 * misses) / accesses, 0.05);
        assertNear(parseValue(row[titles.indexOf("ddr_bandwidth (MB/s)")]), 64 * (misses + writebacks), 0.05);
        match(row.at(-1), new RegExp(`^${thread}-\\d+ (9\\d|100)%`));
      }

      await page.movePointer(0.5);
      const rows = await page.getRows();
      equal(rows.Phases.now, "join");
      match(rows["CPU 1"].now, /^hash-join-/);
      assertNear(parseValue(rows.l3_miss_ratio.now), 72, 0.11);

      if (screenshotPath) {
        const clip = { x: 0, y: 0, width: 1100, height: (await page.getBox("details:nth-of-type(2)")).bottom + 8, scale: 1.5 };
        fs.writeFileSync(screenshotPath, (await page.send("Page.captureScreenshot", { clip })).data, "base64");
      }
    },
    { width: 1100 },
  ));
