// SPDX-License-Identifier: GPL-2.0
//
// The tasks of all CPUs, as tasks.rs writes them.

import { addTime, rankTimes, TrackSet } from "./slices.js";

/** @import { TimeRange } from "./time.js" */

/**
 * @typedef {object} TaskData
 * @property {string[]} names
 * @property {number} others_index
 * @property {import("./slices.js").TrackData[]} tracks
 * @property {number} resolution_ns The length of the cells in which the tracks' slices are merged, or 0.
 * @property {[number, number, number][]} runtimes Each has a name's index, a cell, and the runtime in it.
 * @property {number} cell_ns The length of the cells of `runtimes`.
 * @property {boolean} is_incomplete
 * @property {boolean} has_dropped_tasks
 */

export class TaskTracks extends TrackSet {
  /** @param {TaskData} data @param {TimeRange} whole */
  constructor(data, whole) {
    super(data, 4);
    this.data = data;
    this.whole = whole;
    this.colors.delete(data.names[data.others_index]);
  }

  /** Returns each task's runtime in `range` with its marks, from the longest. @param {TimeRange} range */
  rankRuntimes(range) {
    const { runtimes, cell_ns, is_incomplete, has_dropped_tasks, others_index } = this.data;
    const timesNs = runtimes.length > 0 ? new Map() : this.sumTimes(range);
    const approximateKeys = new Set();
    for (const [key, cell, runtimeNs] of runtimes) {
      const startNs = this.whole.from + cell * cell_ns;
      const endNs = Math.min(this.whole.to, startNs + cell_ns);
      const fraction = (Math.min(endNs, range.to) - Math.max(startNs, range.from)) / (endNs - startNs);
      if (fraction > 0) {
        addTime(timesNs, key, fraction * runtimeNs);
        if (fraction < 1) {
          approximateKeys.add(key);
        }
      }
    }
    return rankTimes(timesNs)
      .sort(([first], [second]) => Number(first === others_index) - Number(second === others_index))
      .map(([key, runtimeNs]) => {
        const marks = (is_incomplete ? "?" : "") + (has_dropped_tasks || approximateKeys.has(key) ? "≈" : "");
        return { name: this.names[key], runtimeNs, marks };
      });
  }
}
