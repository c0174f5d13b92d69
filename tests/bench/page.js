// SPDX-License-Identifier: GPL-2.0
//
// Times an HTML report from the start of its loading until it is drawn, and then a zoom.

"use strict";

const { withPage } = require("../browser/page.js");

const GOAL_SECONDS = 3;

(async () => {
  const runs = [];
  const measurePage = async (page) => {
    const getSeconds = () => page.evaluate(() => performance.now() / 1000);
    const openSeconds = await getSeconds();
    await page.pressKey("+");
    runs.push([openSeconds, (await getSeconds()) - openSeconds]);
  };
  for (let run = 0; run < 3; run++) {
    await withPage(process.argv[2], measurePage, { height: 900 });
  }
  const [bestOpenSeconds, bestZoomSeconds] = [0, 1].map((index) => Math.min(...runs.map((run) => run[index])));
  const verdict = `${GOAL_SECONDS} s  ${bestOpenSeconds < GOAL_SECONDS ? "met" : "MISSED"}`;
  console.log(`Chromium opens it in ${bestOpenSeconds.toFixed(2)} s, and zooms in ${bestZoomSeconds.toFixed(2)} s; the goal is ${verdict}`);
})();
