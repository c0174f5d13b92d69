// SPDX-License-Identifier: GPL-2.0
//
// The readings of one group of counters, in the buckets of readings.rs. A range's sum follows
// aggregate/accumulator.rs in met-analysis.

import { decodeTimes, findFirstAfter, getAwakeNs } from "./time.js";

/** @import { TimeRange } from "./time.js" */

/**
 * @typedef {object} GroupData
 * @property {number} context
 * @property {number[]} counters
 * @property {number[][]} times
 * @property {number[]} enabled_ns
 * @property {number[]} running_ns
 * @property {number[]} flags
 * @property {number[][]} counts By column, and then by bucket.
 * @property {[number, {untimed_count: number, untimed_ns: number, missing_count: number, missing_ns: number}[]][]} irregularities
 *
 * @typedef {object} CounterSum
 * @property {number} timedCount
 * @property {number} untimedCount
 * @property {number} untimedNs
 * @property {number} runningNs
 * @property {boolean} hasReadings
 * @property {boolean} hasMissingValues
 */

const [HIDES_DETAIL, HAS_NO_READINGS] = [1, 2];

/** @param {CounterSum[]} sums @returns {CounterSum} */
export const addCounterSums = (sums) => ({
  timedCount: sums.reduce((total, it) => total + it.timedCount, 0),
  untimedCount: sums.reduce((total, it) => total + it.untimedCount, 0),
  untimedNs: sums.reduce((total, it) => total + it.untimedNs, 0),
  runningNs: sums.reduce((total, it) => total + it.runningNs, 0),
  hasReadings: sums.some((it) => it.hasReadings),
  hasMissingValues: sums.some((it) => it.hasMissingValues),
});

/** A part of a bucket's interval, in ns of awake time from the interval's start. */
class Share {
  /** @param {number} startNs @param {number} endNs @param {number} wholeNs */
  constructor(startNs, endNs, wholeNs) {
    this.startNs = startNs;
    this.endNs = endNs;
    this.wholeNs = wholeNs;
  }

  /** The shares of adjacent parts add up exactly. @param {number} durationNs */
  divideDuration(durationNs) {
    if (this === WHOLE_SHARE) {
      return durationNs;
    }
    /** @param {number} timeNs */
    const getUntil = (timeNs) => (BigInt(durationNs) * BigInt(Math.round(timeNs))) / BigInt(this.wholeNs);
    return Number(getUntil(this.endNs) - getUntil(this.startNs));
  }

  /** The result can have a fraction. @param {number} count */
  divideCount(count) {
    return count * ((this.endNs - this.startNs) / this.wholeNs);
  }
}

const WHOLE_SHARE = new Share(0, 1, 1);

export class GroupReadings {
  /** @param {GroupData} data @param {TimeRange[]} suspends */
  constructor(data, suspends) {
    this.data = data;
    this.suspends = suspends;
    this.times = decodeTimes(data.times);
    this.irregularities = new Map(data.irregularities);
  }

  /**
   * Returns the share of the bucket at `index` that `range` has, or null if it has none.
   * @param {number} index @param {TimeRange} range
   */
  findShare(index, { from, to }) {
    const [startNs, endNs] = [this.times.starts[index], this.times.ends[index]];
    if (startNs === endNs ? endNs < from || endNs >= to : endNs <= from || startNs >= to) {
      return null;
    }
    if (startNs >= from && endNs <= to) {
      return WHOLE_SHARE;
    }
    const edgesNs = [Math.max(startNs, from), Math.min(endNs, to), endNs];
    const [partStartNs, partEndNs, wholeNs] = edgesNs.map((timeNs) => getAwakeNs(this.suspends, startNs, timeNs));
    // A reading with no awake time cannot be divided, so its last part gets all of it.
    if (wholeNs === 0) {
      return endNs <= to ? WHOLE_SHARE : null;
    }
    return new Share(partStartNs, partEndNs, wholeNs);
  }

  /** @param {TimeRange} range */
  sumRange(range) {
    const [data, { starts, ends }] = [this.data, this.times];
    const columns = data.counters.map(() => addCounterSums([]));
    let [enabledNs, isApproximate, isTimeApproximate] = [0, false, false];
    for (let index = findFirstAfter(ends, range.from - 1); index < ends.length && starts[index] < range.to; index++) {
      const share = this.findShare(index, range);
      if (!share) {
        continue;
      }
      if (share !== WHOLE_SHARE && data.flags[index] & HIDES_DETAIL) {
        isApproximate = true;
        isTimeApproximate ||= data.enabled_ns[index] !== ends[index] - starts[index];
      }
      enabledNs += share.divideDuration(data.enabled_ns[index]);
      const runningNs = share.divideDuration(data.running_ns[index]);
      for (let column = 0; column < columns.length; column++) {
        columns[column].timedCount += share.divideCount(data.counts[column][index]);
        columns[column].runningNs += runningNs;
        columns[column].hasReadings ||= !(data.flags[index] & HAS_NO_READINGS);
      }
      this.irregularities.get(index)?.forEach(({ untimed_count, untimed_ns, missing_count, missing_ns }, column) => {
        columns[column].untimedCount += share.divideCount(untimed_count);
        columns[column].untimedNs += share.divideDuration(untimed_ns);
        columns[column].runningNs -= share.divideDuration(missing_ns);
        columns[column].hasMissingValues ||= missing_count > 0;
      });
    }
    return { columns, enabledNs, isApproximate, isTimeApproximate };
  }
}
