// SPDX-License-Identifier: GPL-2.0
//
// Tracks of named slices that do not overlap: a CPU's tasks, or phases.

import { createElement, createSvg, setPosition } from "./dom.js";
import { decodeTimes, findFirstAfter, getColumnRange, getFraction } from "./time.js";

/** @import { TimeRange } from "./time.js" */
/** @typedef {{title: string, cpu: number | null, slices: number[][]}} TrackData */

const COLOR_COUNT = 10;
const MIN_LABEL_PIXELS = 28;

/** A label keeps a common prefix of up to this many characters. */
const MAX_FIXED_PREFIX_LENGTH = 16;

/** Returns pairs of key and time, with the longest first. @param {Map<number, number>} timesNs */
export const rankTimes = (timesNs) => [...timesNs].sort((a, b) => b[1] - a[1]);

/** @param {Map<number, number>} timesNs @param {number} key @param {number} timeNs */
export const addTime = (timesNs, key, timeNs) => timesNs.set(key, (timesNs.get(key) ?? 0) + timeNs);

/** Returns for each of `names` the length of the longest prefix that it shares with another. @param {string[]} names */
function measureCommonPrefixes(names) {
  const sorted = [...new Set(names)].sort();
  const lengths = sorted.map((name, index) => {
    let length = 0;
    while (length < name.length && name[length] === sorted[index + 1]?.[length]) {
      length++;
    }
    return length;
  });
  return new Map(sorted.map((name, index) => [name, Math.max(lengths[index], lengths[index - 1] ?? 0)]));
}

export class Track {
  /** @param {TrackData} data @param {TrackSet} owner */
  constructor({ title, cpu, slices }, owner) {
    this.title = title;
    this.scope = cpu === null ? null : `cpu${cpu}`;
    this.owner = owner;
    /** By slice: the index of its name. */
    this.keys = slices.map(([, , key]) => key);
    this.times = decodeTimes(slices);
  }

  /** Yields the slices in `range`, clipped to it. @param {TimeRange} range */
  *listSlices({ from, to }) {
    const { starts, ends } = this.times;
    for (let index = findFirstAfter(ends, from); index < ends.length && starts[index] < to; index++) {
      yield { key: this.keys[index], from: Math.max(from, starts[index]), to: Math.min(to, ends[index]) };
    }
  }

  /** Adds each name's time in `range` to `timesNs`. @param {TimeRange} range @param {Map<number, number>} timesNs */
  sumTimes(range, timesNs = new Map()) {
    for (const { key, from, to } of this.listSlices(range)) {
      addTime(timesNs, key, to - from);
    }
    return timesNs;
  }

  /** @param {TimeRange} range */
  getBusyNs(range) {
    return [...this.sumTimes(range).values()].reduce((sum, timeNs) => sum + timeNs, 0);
  }

  /**
   * A column has the colour of its longest name, and its height is its busy fraction.
   * @param {TimeRange} range @param {number} width @param {number} margin
   */
  drawColumns(range, width, margin) {
    /** @type {Map<string, string>} */
    const paths = new Map();
    const columnNs = (range.to - range.from) / width;
    for (let x = 0; x < width; x++) {
      const times = rankTimes(this.sumTimes(getColumnRange(range, width, x)));
      if (times.length > 0) {
        const busyFraction = times.reduce((sum, [, timeNs]) => sum + timeNs, 0) / columnNs;
        const height = Math.round((100 - 2 * margin) * Math.max(0.15, busyFraction));
        const color = this.owner.getColor(this.owner.names[times[0][0]]);
        paths.set(color, `${paths.get(color) ?? ""}M${x} ${100 - margin}v-${height}h1v${height}z`);
      }
    }
    return createSvg(width, paths);
  }

  /** @param {TimeRange} range @param {number} width */
  drawRange(range, width) {
    /** Slices of one name that are less than a column apart share a label. @type {(TimeRange & {key: number})[]} */
    const runs = [];
    const columnNs = (range.to - range.from) / width;
    for (const slice of this.listSlices(range)) {
      const last = runs.at(-1);
      if (last?.key === slice.key && slice.from - last.to < Math.min(columnNs, (slice.to - slice.from) / 4)) {
        last.to = slice.to;
      } else if (!last || slice.to - slice.from > columnNs / 4 || slice.from - last.to > columnNs) {
        runs.push(slice);
      }
    }
    const labels = runs
      .filter(({ from, to }) => to - from >= MIN_LABEL_PIXELS * columnNs)
      .map(({ key, from, to }) => setPosition(this.owner.createLabel(key), getFraction(range, from), getFraction(range, to)));
    return [this.drawColumns(range, width, 8), ...labels];
  }
}

/** Tracks that share their names and colours. */
export class TrackSet {
  /** @param {{names: string[], suffixes?: string[], tracks: TrackData[]}} data @param {number} firstColor */
  constructor({ names, suffixes = [], tracks }, firstColor) {
    this.names = names;
    this.suffixes = suffixes;
    this.tracks = tracks.map((track) => new Track(track, this));
    const ranking = new Set(rankTimes(this.sumTimes({ from: -Infinity, to: Infinity })).map(([key]) => names[key]));
    this.colors = new Map([...ranking].map((name, rank) => [name, (firstColor + rank) % COLOR_COUNT]));
    this.prefixLengths = measureCommonPrefixes(names.filter((name) => name.length > MAX_FIXED_PREFIX_LENGTH));
  }

  /** Returns a CSS class. @param {string} name */
  getColor(name) {
    return `color-${this.colors.get(name) ?? COLOR_COUNT - 1}`;
  }

  /** @param {number} key */
  getLabelText(key) {
    return this.names[key] + (this.suffixes[key] ?? "");
  }

  /** A narrow label first shortens a prefix that its name shares with another. @param {number} key */
  createLabel(key) {
    const [text, commonLength] = [this.getLabelText(key), this.prefixLengths.get(this.names[key]) ?? 0];
    // The prefix ends before the word that differs.
    const prefix = commonLength > MAX_FIXED_PREFIX_LENGTH ? text.slice(0, commonLength).replace(/[\p{L}\p{N}]{0,8}[\ud800-\udbff]?$/u, "") : "";
    const parts = [createElement("span", "prefix", prefix), createElement("span", "rest", text.slice(prefix.length))];
    return createElement("span", "label", ...parts.slice(prefix ? 0 : 1));
  }

  /** Returns each name's time in `range`, on all tracks. @param {TimeRange} range */
  sumTimes(range) {
    /** @type {Map<number, number>} */
    const timesNs = new Map();
    this.tracks.forEach((track) => track.sumTimes(range, timesNs));
    return timesNs;
  }
}
