// SPDX-License-Identifier: GPL-2.0
//
// A page object that operates the HTML report as a user does, with the pointer and the keys.

"use strict";

const assert = require("assert");
const { pathToFileURL } = require("url");
const { launchChromium } = require("./chromium.js");

/** The key codes and texts that give a key its default action. */
const KEY_PROPERTIES = { Tab: { windowsVirtualKeyCode: 9 }, Enter: { windowsVirtualKeyCode: 13, text: "\r" } };

const CTRL_MODIFIER = 2;

/** Positions on a plot are fractions of its width. */
class Page {
  constructor({ send, load, evaluate }, isPhone) {
    Object.assign(this, { send, load, evaluate, isPhone, loadCount: 0 });
  }

  /** A change is drawn in the next frame, and the rows that it brings on screen in the one after. */
  waitForFrames() {
    return this.evaluate(async () => {
      for (let frame = 0; frame < 4; frame++) {
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      }
    });
  }

  async loadDocument(method, params) {
    this.loadCount++;
    await this.load(method, params);
    await this.evaluate(async () => {
      while (document.querySelector("h1").textContent.startsWith("Opening")) {
        await new Promise((resolve) => setTimeout(resolve, 10));
      }
    });
    await this.waitForFrames();
  }

  openFile(file, fragment = "") {
    return this.loadDocument("Page.navigate", { url: pathToFileURL(file).href + fragment });
  }

  async dispatchEvents(method, ...events) {
    for (const event of events) {
      await this.send(method, event);
    }
    await this.waitForFrames();
  }

  dispatchMouseEvents(...events) {
    return this.dispatchEvents("Input.dispatchMouseEvent", ...events.map((event) => ({ button: "left", clickCount: 1, ...event })));
  }

  async getPoint(position, selector = ".curve .plot") {
    const { x, y, width, height } = await this.getBox(selector);
    return { x: x + position * width, y: y + height / 2 };
  }

  async movePointer(position) {
    await this.dispatchMouseEvents({ type: "mouseMoved", button: "none", ...(await this.getPoint(position)) });
  }

  async zoomWithWheel(position, deltaY) {
    await this.dispatchMouseEvents({ type: "mouseWheel", modifiers: CTRL_MODIFIER, deltaX: 0, deltaY, ...(await this.getPoint(position)) });
  }

  pressKey(key) {
    return this.dispatchEvents("Input.dispatchKeyEvent", { type: "keyDown", key, ...KEY_PROPERTIES[key] }, { type: "keyUp", key });
  }

  async clickElement(selector) {
    const point = await this.getPoint(0.5, selector);
    await this.dispatchMouseEvents({ type: "mousePressed", ...point }, { type: "mouseReleased", ...point });
  }

  /** Moves one finger from each of `starts` to the same index of `ends`. */
  async moveFingers(starts, ends) {
    const getPoints = (positions) => Promise.all(positions.map(async (position, id) => ({ id, ...(await this.getPoint(position)) })));
    const phases = { touchStart: await getPoints(starts), touchMove: await getPoints(ends), touchEnd: [] };
    await this.dispatchEvents("Input.dispatchTouchEvent", ...Object.entries(phases).map(([type, touchPoints]) => ({ type, touchPoints })));
  }

  async dragPointer(from, to) {
    const [start, end] = [await this.getPoint(from), await this.getPoint(to)];
    await (this.isPhone
      ? this.moveFingers([from], [to])
      : this.dispatchMouseEvents({ type: "mousePressed", ...start }, { type: "mouseMoved", ...end }, { type: "mouseReleased", ...end }));
  }

  /** Types into the field that has the focus. */
  typeText(text) {
    return this.dispatchEvents("Input.insertText", { text });
  }

  focusField(selector) {
    return this.evaluate((selector) => document.querySelector(selector).select(), selector);
  }

  async fillField(selector, text) {
    await this.focusField(selector);
    await this.send("Input.insertText", { text });
    await this.evaluate((selector) => document.querySelector(selector).blur(), selector);
    await this.waitForFrames();
  }

  async selectRange(from, to) {
    await this.fillField("#to", String(to));
    await this.fillField("#from", String(from));
  }

  async expandLists() {
    await this.evaluate(() => document.querySelectorAll(".more:not([hidden])").forEach((button) => button.click()));
    await this.waitForFrames();
  }

  getBox(selector) {
    return this.evaluate((selector) => document.querySelector(selector).getBoundingClientRect().toJSON(), selector);
  }

  getTexts(selector) {
    return this.evaluate((selector) => [...document.querySelectorAll(selector)].map((it) => it.textContent), selector);
  }

  getRange() {
    return this.evaluate(() => ["#from", "#to"].map((field) => Number(document.querySelector(field).value)));
  }

  getTable(selector) {
    const readTable = (selector) => [...document.querySelectorAll(`${selector} tr`)].map((row) => [...row.cells].map((it) => it.textContent.trim()));
    return this.evaluate(readTable, selector);
  }

  /** Returns the rows that are shown, by name. A label or a gap has its text and the positions of its edges. */
  async getRows() {
    const readRows = () =>
      [...document.querySelectorAll(".row[role=row]")].map((row) => {
        const getText = (selector) => row.querySelector(selector)?.textContent;
        const getSpans = (selector) =>
          [...row.querySelectorAll(selector)].map(({ style, textContent }) => {
            const [left, width] = [style.left, style.width].map((percent) => parseFloat(percent) / 100);
            return [textContent, ...[left, left + width].map((position) => Number(position.toFixed(2)))];
          });
        const texts = { values: [".mean", ".peak", ".total"].map(getText), note: getText("small"), now: getText(".now"), scale: getText(".scale") };
        return [getText(".name span"), { ...texts, labels: getSpans(".label"), gaps: getSpans(".gap") }];
      });
    return Object.fromEntries(await this.evaluate(readRows));
  }

  /** Returns the positions at which the row `name` reaches `fraction` of its plot's height. */
  findColumnsReaching(name, fraction) {
    const findColumns = (name, fraction) => {
      const row = [...document.querySelectorAll(".curve")].find((it) => it.querySelector("span").textContent === name);
      const [shape, { width }] = [row.querySelector(".peaks"), row.querySelector("svg").viewBox.baseVal];
      const xs = Array.from({ length: width }, (_, x) => x + 0.5);
      return xs.filter((x) => shape.isPointInFill(new DOMPoint(x, 100 - 100 * fraction))).map((x) => x / width);
    };
    return this.evaluate(findColumns, name, fraction);
  }
}

/** Opens `file`, and calls `usePage`. The report must throw nothing, and request nothing from the network. */
exports.withPage = async (file, usePage, { width = 1300, height = 1600, isPhone = false, isDark = false } = {}) => {
  const browser = await launchChromium();
  const page = new Page(browser, isPhone);
  try {
    await page.send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor: 0, mobile: isPhone });
    await page.send("Emulation.setTouchEmulationEnabled", { enabled: isPhone, maxTouchPoints: 2 });
    await page.send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value: isDark ? "dark" : "light" }] });
    await page.openFile(file);
    await usePage(page);
  } finally {
    browser.close();
    const listEvents = (name) => browser.events.filter(({ method }) => method === name).map(({ params }) => params);
    assert.deepStrictEqual(listEvents("Runtime.exceptionThrown").map(({ exceptionDetails }) => exceptionDetails.exception.description), []);
    assert.strictEqual(listEvents("Network.requestWillBeSent").length, page.loadCount);
  }
};
