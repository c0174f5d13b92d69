// SPDX-License-Identifier: GPL-2.0
//
// Lays out the rows, and redraws what a change of the view affects.

import { createElement, findElement, setPosition } from "./dom.js";
import { formatDuration, formatSeconds } from "./format.js";
import { Section } from "./section.js";
import { RangeStats } from "./stats.js";
import { getColumnRange, getFraction } from "./time.js";

/** @import { Model } from "./model.js" */
/** @import { Row } from "./rows.js" */
/** @import { RowEntry } from "./section.js" */
/** @import { Track } from "./slices.js" */
/** @import { TimeRange } from "./time.js" */
/** @import { View } from "./view.js" */

const MIN_TICK_PIXELS = 65;

/** The hint mentions merged samples once a bucket is wider than this. */
const MAX_BUCKET_PIXELS = 8;

/** @param {TimeRange} range @param {number} width */
function createTicks(range, width) {
  const minStepNs = ((range.to - range.from) * MIN_TICK_PIXELS) / width;
  const decade = 10 ** Math.floor(Math.log10(minStepNs));
  const stepNs = decade * ([1, 2, 5].find((factor) => factor * decade >= minStepNs) ?? 10);
  const ticks = [];
  for (let index = Math.ceil(range.from / stepNs); getFraction(range, index * stepNs) < 1 - 30 / width && ticks.length < width; index++) {
    ticks.push(setPosition(createElement("span", "", formatSeconds(index * stepNs, stepNs)), getFraction(range, index * stepNs)));
  }
  return ticks;
}

/** @type {WeakMap<object, string>} */
const renderKeys = new WeakMap();

/** Calls `render` unless `target` was last rendered for the same `inputs`. @param {object} target @param {unknown} inputs @param {() => void} render */
export function renderIfChanged(target, inputs, render) {
  const key = JSON.stringify(inputs);
  if (renderKeys.get(target) !== key) {
    renderKeys.set(target, key);
    render();
  }
}

export class Timeline {
  /** @param {Model} model @param {View} view @param {Track[]} cpuTracks @param {Track | undefined} backgroundTrack */
  constructor(model, view, cpuTracks, backgroundTrack) {
    this.model = model;
    this.view = view;
    this.cpuTracks = cpuTracks;
    this.backgroundTrack = backgroundTrack;
    /** The rows that the filter does not affect. @type {Row[]} */
    this.fixedRows = [];
    /** @type {Section[]} */
    this.sections = [];
    /** The statistics of the view's range. @type {RangeStats | undefined} */
    this.cachedStats = undefined;
    /** Only these rows are drawn. @type {Set<Element>} */
    this.onScreen = new Set();
    this.observer = new IntersectionObserver(
      (changes) => {
        changes.forEach(({ target, isIntersecting }) => this.onScreen[isIntersecting ? "add" : "delete"](target));
        view.onChange();
      },
      { rootMargin: "400px" },
    );
  }

  /** @param {string} selector @param {Row[]} rows */
  addFixedRows(selector, rows) {
    this.fixedRows.push(...rows);
    findElement(selector).append(...rows.map((row) => row.element));
  }

  /** @param {string} title @param {RowEntry[]} entries */
  addSection(title, entries) {
    if (entries.length > 0) {
      const section = new Section(title, entries, this.view.onChange);
      this.sections.push(section);
      findElement("#sections").append(section.element);
    }
  }

  getStats() {
    renderIfChanged(this.model, this.view.range, () => (this.cachedStats = undefined));
    return (this.cachedStats ??= new RangeStats(this.model, this.view.range));
  }

  /** Returns each CPU's load in the range: its busy time, or without tasks its count of cycles, or of its first event. */
  measureLoads() {
    const { counters, scopes } = this.model.data;
    /** @type {Map<string | null, number>} */
    const loads = new Map();
    counters.forEach(({ name, context }, id) => {
      if (/^cpu\d+$/.test(scopes[context]) && (!loads.has(scopes[context]) || /\/(cpu.)?cycles$/.test(name))) {
        loads.set(scopes[context], this.cpuTracks.length > 0 ? 0 : this.getStats().getTotal(id) || 0);
      }
    });
    this.cpuTracks.forEach((track) => loads.set(track.scope, track.getBusyNs(this.view.range)));
    return loads;
  }

  listRows() {
    return [...this.fixedRows, ...this.sections.flatMap((section) => section.rows)];
  }

  selectRows() {
    const { range, filterWords, sortsByLoad } = this.view;
    const inputs = [filterWords, sortsByLoad && range, this.sections.map((section) => section.limit.count)];
    renderIfChanged(this.sections, inputs, () => {
      const loads = sortsByLoad ? this.measureLoads() : new Map();
      this.sections.forEach((section) => section.selectRows(filterWords, loads));
      this.listRows().forEach((row) => this.observer.observe(row.element));
    });
  }

  render() {
    const { visible, range, selection, cursor, isDragging } = this.view;
    // Rows must not move under the pointer.
    if (!isDragging) {
      this.selectRows();
    }
    const width = Math.max(1, Math.round(findElement("#axis").clientWidth));
    const cursorRange = cursor === null ? null : getColumnRange(visible, width, Math.min(width - 1, Math.floor(cursor * width)));

    renderIfChanged(findElement("#axis"), [visible, width], () => {
      findElement("#axis").replaceChildren(...createTicks(visible, width));
      findElement("#bands").replaceChildren(this.backgroundTrack?.drawColumns(visible, width, 0) ?? "");
    });
    renderIfChanged(findElement("#hint"), [visible, selection, width], () => this.showHint(width));
    findElement("#cursor-time").textContent = cursorRange ? `${formatSeconds(cursorRange.from, cursorRange.to - cursorRange.from)} s` : "At cursor";
    setPosition(findElement("#cursor"), cursor ?? 0).hidden = cursor === null;
    setPosition(findElement("#selection"), getFraction(visible, range.from), getFraction(visible, range.to)).hidden = !selection;

    for (const { element, drawPlot, formatValues, formatCursorValue } of this.listRows()) {
      renderIfChanged(element, range, () => {
        formatValues(range, this.getStats()).forEach((text, index) => {
          const cell = findElement([".mean", ".peak", ".total"][index], element);
          cell.textContent = cell.title = text;
        });
      });
      if (this.onScreen.has(element)) {
        const plot = findElement(".plot", element);
        renderIfChanged(plot, [visible, width], () => plot.replaceChildren(...drawPlot(visible, width)));
        findElement(".now", element).textContent = plot.title = cursorRange ? formatCursorValue(cursorRange) : "";
      }
    }
  }

  /** @param {number} width */
  showHint(width) {
    const [{ visible, selection }, hint] = [this.view, findElement("#hint")];
    const pixelNs = (visible.to - visible.from) / width;
    if (selection) {
      hint.textContent = `The values are for the selected ${formatDuration(selection.to - selection.from)}.`;
    } else if (this.listRows().some((row) => row.getResolutionNs(visible) > MAX_BUCKET_PIXELS * pixelNs)) {
      const options = `--from ${formatSeconds(visible.from, pixelNs)} --to ${formatSeconds(visible.to, pixelNs)}`;
      hint.textContent = `Some samples are merged here. For more detail, report with ${options}`;
    } else {
      hint.textContent = "Drag to select a range. Ctrl and the wheel, or a pinch, zoom.";
    }
    hint.title = hint.textContent;
  }
}
