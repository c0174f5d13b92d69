// SPDX-License-Identifier: GPL-2.0
//
// Time ranges. All times are in ns from the start of the recording.

/** @typedef {{from: number, to: number}} TimeRange */

/** Returns the part of `range` in column `x` of `width`. @param {TimeRange} range @param {number} width @param {number} x */
export function getColumnRange({ from, to }, width, x) {
  const columnNs = (to - from) / width;
  return { from: from + x * columnNs, to: from + (x + 1) * columnNs };
}

/** Returns the position of `timeNs` in `range`, from 0 to 1. @param {TimeRange} range @param {number} timeNs */
export const getFraction = ({ from, to }, timeNs) => (timeNs - from) / (to - from);

/** @param {TimeRange} first @param {TimeRange} second */
export const isSameRange = (first, second) => first.from === second.from && first.to === second.to;

/** Returns the index of the first of the sorted `times` that exceeds `timeNs`. @param {ArrayLike<number>} times @param {number} timeNs */
export function findFirstAfter(times, timeNs) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] > timeNs) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/** Decodes the output of `TimeEncoder` in buckets.rs, which starts each item. @param {number[][]} items */
export function decodeTimes(items) {
  const [starts, ends] = [new Float64Array(items.length), new Float64Array(items.length)];
  for (let index = 0, timeNs = 0; index < items.length; index++) {
    starts[index] = timeNs += items[index][0];
    ends[index] = timeNs += items[index][1];
  }
  return { starts, ends };
}

/** Returns the length from `from` to `to` without `suspends`. @param {TimeRange[]} suspends @param {number} from @param {number} to */
export const getAwakeNs = (suspends, from, to) =>
  suspends.reduce((awakeNs, it) => awakeNs - Math.max(0, Math.min(to, it.to) - Math.max(from, it.from)), to - from);
