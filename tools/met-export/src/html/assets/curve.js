// SPDX-License-Identifier: GPL-2.0
//
// A value in each step, in the buckets of curve.rs. It gives the plots and the peaks.

import { createElement, createSvg } from "./dom.js";
import { decodeTimes, findFirstAfter, getColumnRange } from "./time.js";

/** @import { TimeRange } from "./time.js" */
/** @typedef {number[][]} CurveData */

const [IS_MERGED, IS_CLIPPED] = [1, 2];

/** Returns the start and end index of each run of true values. @param {boolean[]} flags */
function findRuns(flags) {
  /** @type {[number, number][]} */
  const runs = [];
  flags.forEach((flag, index) => {
    if (flag && flags[index - 1]) {
      runs[runs.length - 1][1]++;
    } else if (flag) {
      runs.push([index, index + 1]);
    }
  });
  return runs;
}

export class Curve {
  /** @param {CurveData} buckets */
  constructor(buckets) {
    this.buckets = buckets;
    this.times = decodeTimes(buckets);
    // Steps can overlap, so a search needs these bounds, which ascend.
    this.maxEnds = this.times.ends.slice();
    this.minStarts = this.times.starts.slice();
    for (let index = 1, back = buckets.length - 2; back >= 0; index++, back--) {
      this.maxEnds[index] = Math.max(this.maxEnds[index], this.maxEnds[index - 1]);
      this.minStarts[back] = Math.min(this.minStarts[back], this.minStarts[back + 1]);
    }
  }

  /**
   * Returns bounds of the highest value of the steps that lie wholly inside `range`. `lower` is of
   * the buckets inside it, `upper` adds the merged buckets that it cuts, and `outer` adds all that it cuts.
   * @param {TimeRange} range
   */
  findPeak({ from, to }) {
    const { starts, ends } = this.times;
    let [lower, upper, outer, hasSteps, mayHaveSteps] = [-Infinity, -Infinity, -Infinity, false, false];
    for (let index = findFirstAfter(this.maxEnds, from); this.minStarts[index] < to; index++) {
      if (starts[index] >= to || ends[index] <= from) {
        continue;
      }
      const bucket = this.buckets[index];
      const [peak, flags] = bucket.length > 3 ? [bucket[5] ?? -Infinity, bucket[6]] : [bucket[2], 0];
      const isInside = starts[index] >= from && ends[index] <= to;
      outer = Math.max(outer, peak);
      if (!(flags & IS_CLIPPED) && (isInside || flags & IS_MERGED)) {
        [hasSteps, mayHaveSteps] = [hasSteps || isInside, true];
        upper = Math.max(upper, peak);
        lower = Math.max(lower, isInside ? peak : -Infinity);
      }
    }
    return { lower, upper, outer, hasSteps, mayHaveSteps };
  }

  /** Returns the mean and the extremes of the buckets that overlap `range`. @param {TimeRange} range */
  summarizeRange({ from, to }) {
    const { starts, ends } = this.times;
    let [sum, measuredNs, min, max, longestMergedNs, cutsDetail] = [0, 0, Infinity, -Infinity, 0, false];
    for (let index = findFirstAfter(this.maxEnds, from); this.minStarts[index] < to; index++) {
      if (starts[index] >= to || ends[index] <= from) {
        continue;
      }
      const bucket = this.buckets[index];
      const [low, high] = bucket.length > 3 ? [bucket[3], bucket[4]] : [bucket[2], bucket[2]];
      const overlapNs = Math.min(ends[index], to) - Math.max(starts[index], from);
      sum += bucket[2] * overlapNs;
      measuredNs += overlapNs;
      min = Math.min(min, low);
      max = Math.max(max, high);
      if (high > low) {
        longestMergedNs = Math.max(longestMergedNs, ends[index] - starts[index]);
        cutsDetail ||= starts[index] < from || ends[index] > to;
      }
    }
    return { mean: sum / measuredNs, min, max, longestMergedNs, cutsDetail };
  }

  /**
   * Each column shows its mean and its maximum, so that no spike is too short to see.
   * @param {TimeRange} range @param {number} width @param {(value: number) => string} formatValue
   */
  drawRange(range, width, formatValue) {
    const { min, max } = this.summarizeRange(range);
    const bottom = Math.min(0, min);
    /** @param {number} value */
    const getY = (value) => (97 - (92 * (value - bottom)) / (Math.max(0, max) - bottom || 1)).toFixed(1);
    const columns = Array.from({ length: width }, (_, x) => this.summarizeRange(getColumnRange(range, width, x)));

    let [line, peaks] = ["", ""];
    for (const [start, end] of findRuns(columns.map(({ mean }) => !Number.isNaN(mean)))) {
      const run = columns.slice(start, end);
      line += `M${start} ${getY(run[0].mean)}${run.map((it) => `V${getY(it.mean)}h1`).join("")}`;
      peaks += `M${start} ${getY(0)}${run.map((it) => `V${getY(it.max)}h1`).join("")}V${getY(0)}`;
    }
    return [createSvg(width, Object.entries({ peaks, line })), createElement("span", "scale", line && formatValue(max))];
  }
}
