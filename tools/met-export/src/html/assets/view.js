// SPDX-License-Identifier: GPL-2.0
//
// The zoom, the selection, the cursor and the filter, which all rows share.

/** @import { TimeRange } from "./time.js" */

const MIN_VISIBLE_NS = 1000;

/** Rounds `timeNs` to a decimal that is short, but finer than a pixel. @param {number} timeNs @param {number} visibleNs */
function roundTime(timeNs, visibleNs) {
  const resolutionNs = 10 ** Math.max(0, Math.floor(Math.log10(visibleNs / 5000)));
  return Math.round(timeNs / resolutionNs) * resolutionNs;
}

export class View {
  /** @param {TimeRange} whole @param {boolean} sortsByLoad @param {() => void} onChange */
  constructor(whole, sortsByLoad, onChange) {
    this.whole = whole;
    this.onChange = onChange;
    this.visible = whole;
    /** @type {TimeRange | null} */
    this.selection = null;
    /** A fraction of the width. @type {number | null} */
    this.cursor = null;
    this.filter = "";
    this.sortsByLoad = sortsByLoad;
    this.isDragging = false;
  }

  /** The time that the values are for. */
  get range() {
    return this.selection ?? this.visible;
  }

  get filterWords() {
    return this.filter.toLowerCase().split(/\s+/).filter(Boolean);
  }

  /** @param {number} fraction A fraction of the width. */
  getTimeAt(fraction) {
    const visibleNs = this.visible.to - this.visible.from;
    const timeNs = this.visible.from + fraction * visibleNs;
    return Number.isInteger(fraction) ? timeNs : roundTime(timeNs, visibleNs);
  }

  /** @param {TimeRange} range */
  showRange({ from, to }) {
    const lengthNs = Math.min(Math.max(to - from, MIN_VISIBLE_NS), this.whole.to - this.whole.from);
    const startNs = Math.max(this.whole.from, Math.min(from, this.whole.to - lengthNs));
    this.visible = { from: startNs, to: startNs + lengthNs };
    this.onChange();
  }

  showAll() {
    this.selection = null;
    this.showRange(this.whole);
  }

  zoomToRange() {
    this.showRange(this.range);
    this.selection = null;
  }

  /** Returns the middle of the selection if that is visible, and otherwise the middle of the plots. */
  getCenterNs() {
    const { from, to } = this.visible;
    const centerNs = (this.range.from + this.range.to) / 2;
    return centerNs >= from && centerNs <= to ? centerNs : (from + to) / 2;
  }

  /** @param {number} factor @param {number} anchorNs The time that keeps its position. */
  zoomBy(factor, anchorNs = this.getCenterNs()) {
    const { from, to } = this.visible;
    const scale = Math.max(1 / factor, MIN_VISIBLE_NS / (to - from));
    const [startNs, endNs] = [from, to].map((timeNs) => roundTime(anchorNs + (timeNs - anchorNs) * scale, (to - from) * scale));
    this.showRange({ from: startNs, to: endNs });
  }

  /** @param {number} fraction A fraction of the width. */
  panBy(fraction) {
    const { from, to } = this.visible;
    const distanceNs = roundTime(fraction * (to - from), to - from);
    this.showRange({ from: from + distanceNs, to: to + distanceNs });
  }

  /** Selects the time between `timesNs`, and makes it visible. Equal times clear the selection. @param {number[]} timesNs */
  selectRange(...timesNs) {
    const from = Math.max(this.whole.from, Math.min(...timesNs));
    const to = Math.min(this.whole.to, Math.max(...timesNs));
    this.selection = from < to ? { from, to } : null;
    if (from < to && (from < this.visible.from || to > this.visible.to)) {
      this.showRange({ from: 2 * from - to, to: 2 * to - from });
    }
    this.onChange();
  }

  /** @param {number | null} fraction */
  moveCursor(fraction) {
    this.cursor = fraction;
    this.onChange();
  }
}
