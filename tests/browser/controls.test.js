// SPDX-License-Identifier: GPL-2.0
//
// The range fields, the keys, touch, and the view in the address.

"use strict";

const { deepStrictEqual: equal, match, notDeepStrictEqual: notEqual } = require("assert");
const { test } = require("node:test");
const { withPage } = require("./page.js");
const { assertNear, createRecording, createReport } = require("./recordings.js");

const story = createReport(createRecording("story"));
const STREAM_BUTTON = "#phases tr:nth-child(2) button";

/** Returns the fragment once the address has caught up with the view. */
const readFragment = (page) => page.evaluate(() => new Promise((resolve) => setTimeout(() => resolve(location.hash), 500)));

test("Tab leaves the second field ready to be replaced, and a range outside the recording is an error", () =>
  withPage(story.file, async (page) => {
    await page.selectRange(0.1, 0.101);
    await page.focusField("#from");
    await page.typeText("0.412");
    await page.pressKey("Tab");
    await page.typeText("0.45");
    await page.pressKey("Enter");
    equal([await page.getRange(), await page.getTexts("#error")], [[0.412, 0.45], [""]]);

    const { values } = (await page.getRows())["dsu_0/l3d_cache"];
    for (const [field, text] of [["#from", "5"], ["#to", "6"], ["#from", "-1"], ["#from", "1"], ["#to", "0"], ["#to", "soon"]]) {
      await page.fillField(field, text);
      match((await page.getTexts("#error"))[0], /The report lasts from 0 to 1 s/);
      equal((await page.getRows())["dsu_0/l3d_cache"].values, values);
    }
    await page.fillField("#to", "0.5");
    equal([await page.getRange(), await page.getTexts("#error")], [[0.412, 0.5], [""]]);
  }));

test("a reload, and another browser with the address, show the same view", () =>
  withPage(story.file, async (page) => {
    const readView = async (page) => {
      const filter = await page.evaluate(() => document.querySelector("#filter").value);
      return [await page.getRange(), await page.getTexts("#axis span"), await page.getRows(), filter];
    };
    const initialView = await readView(page);
    await page.selectRange(0.3, 0.8);
    await page.clickElement("#zoom-to-range");
    await page.selectRange(0.350000001, 0.6);
    await page.fillField("#filter", "cpu &");
    await page.fillField("#filter", "cpu");
    await page.clickElement("#sort");
    const [view, fragment] = [await readView(page), await readFragment(page)];
    equal(fragment, "#zoom=0.3-0.8&select=0.350000001-0.6&filter=cpu&sort=load");
    notEqual(view, initialView);

    await page.loadDocument("Page.reload");
    equal(await readView(page), view);
    await withPage(createReport(createRecording("multiplexed")).file, async (otherPage) => {
      await otherPage.openFile(story.file, fragment);
      equal(await readView(otherPage), view);
    });

    await page.evaluate(() => void (location.hash = "zoom=5-6&select=x-&sort="));
    await page.waitForFrames();
    equal(await readView(page), initialView);
  }));

test("Enter zooms to a phase that was chosen with the pointer or the keys", () =>
  withPage(story.file, async (page) => {
    await page.clickElement(STREAM_BUTTON);
    await page.pressKey("Enter");
    equal((await page.getRows()).Phases.labels, [["stream", 0, 1]]);

    await page.clickElement("#show-all");
    await page.evaluate((selector) => document.querySelector(selector).focus(), STREAM_BUTTON);
    await page.pressKey("Enter");
    equal([await page.getRange(), (await page.getRows()).Phases.labels.length], [[0.4, 0.7], 3]);
    await page.pressKey("Enter");
    equal((await page.getRows()).Phases.labels, [["stream", 0, 1]]);
  }));

test("+ and - zoom in place if the selection is out of view", () =>
  withPage(story.file, async (page) => {
    await page.evaluate(() => void (location.hash = "zoom=0.6-0.8&select=0.1-0.2"));
    await page.waitForFrames();
    await page.pressKey("+");
    equal(await readFragment(page), "#zoom=0.65-0.75&select=0.1-0.2");
    await page.pressKey("-");
    equal(await readFragment(page), "#zoom=0.6-0.8&select=0.1-0.2");
  }));

test("on a phone, long phase names can be told apart, and a pinch zooms", () => {
  const edges = createReport(createRecording("edges"));
  const usePage = async (page) => {
    const findClipped = (selector) =>
      [...document.querySelectorAll(selector)].filter((it) => it.scrollWidth > it.clientWidth || it.getBoundingClientRect().right > innerWidth);
    equal(await page.getTexts("#phases button"), edges.phases.map(({ name }) => name));
    equal(await page.evaluate(findClipped, "#phases button"), []);
    equal((await page.getTexts(".prefix + .rest")).sort(), ["queries", "weights"]);
    equal(await page.evaluate(findClipped, ".prefix + .rest"), []);

    await page.evaluate(() => document.querySelector(".curve .plot").scrollIntoView({ block: "center" }));
    await page.moveFingers([0.4, 0.6], [0.1, 0.9]);
    (await page.getRange()).forEach((edge, index) => assertNear(edge, [0.375, 0.625][index], 0.02));
    equal((await page.getBox("#selection")).width, 0);
  };
  return withPage(edges.file, usePage, { width: 360, height: 740, isPhone: true });
});
