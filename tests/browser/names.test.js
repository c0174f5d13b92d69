// SPDX-License-Identifier: GPL-2.0
//
// Names from a recording stay text.

"use strict";

const { deepStrictEqual: equal, match, ok } = require("assert");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { createRecording, createReport } = require("./recordings.js");

const HOSTILE = "</script><img/src=x/onerror=document.title='hacked'>";
const PHASE = `${HOSTILE} (did not end)`;
const TASK = "<img src=x>&lt;-31";

test("in a file's name, a command, a counter, a phase, a task and a marker", () =>
  withPage(createReport(createRecording("hostile", "<img src=x>.trace")).file, async (page) => {
    await page.movePointer(0.5);
    const rows = await page.getRows();
    equal([rows.Phases.labels[0][0], rows.Phases.now, rows.Markers.now], [PHASE, PHASE, `<!--${HOSTILE}`]);
    equal([rows["CPU 0"].labels[0][0], rows[`dsu_0/${HOSTILE}`].values[2]], [TASK, "100"]);
    equal(await page.getTexts(".chip"), [HOSTILE, TASK, TASK]);
    ok((await page.getTexts("#origin"))[0].includes(HOSTILE));
    equal(await page.evaluate(() => [document.title, document.images.length]), ["<img src=x>.trace", 0]);
  }));

test("in ftrace's text, which has no phases or tasks", () =>
  withPage(createReport(`${__dirname}/page.trace`).file, async (page) => {
    const rows = await page.getRows();
    equal(Object.keys(rows).slice(-2).sort(), [`dsu_0/${HOSTILE}$x$`, "dsu_0/l3d_cache"]);
    equal([rows["dsu_0/l3d_cache"].values, rows["dsu_0/l3d_cache"].gaps.length], [["? 6 k", "? 8 k", "? 2,400"], 1]);
    match((await page.getTexts("#warnings"))[0], /dsu_0: reset/);
    equal(await page.evaluate(() => [document.title, document.images.length]), ["page.trace", 0]);
    equal([(await page.getBox("#phases")).height, (await page.getBox("#tasks")).height], [0, 0]);
  }));
