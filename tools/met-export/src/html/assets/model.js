// SPDX-License-Identifier: GPL-2.0
//
// The data that data.rs embeds, and the indices into it.

import { Curve } from "./curve.js";
import { GroupReadings } from "./readings.js";

/** @import { CurveData } from "./curve.js" */

/**
 * @typedef {{from: number, to: number, text: string}} Annotation
 * @typedef {{name: string, running_ratio: number | null, curve: CurveData}} SeriesData
 * @typedef {SeriesData & {context: number, is_multiplexed: boolean, is_too_short: boolean}} CounterData
 * @typedef {SeriesData & {is_core: boolean, counters: number[]}} EventSumData
 *
 * @typedef {object} MetricProperties
 * @property {string | null} scope
 * @property {string} unit
 * @property {string} description
 * @property {import("./formula.js").Formula} expr
 * @property {boolean} is_overall
 * @property {boolean} is_core
 * @property {boolean} is_cumulative
 * @property {boolean} has_peak
 * @property {Record<number, [number, number][] | undefined>} coscheduled_columns By counter: pairs of group and column.
 * @typedef {SeriesData & MetricProperties} MetricData
 *
 * @typedef {object} ReportData
 * @property {string} title
 * @property {string | null} origin
 * @property {string[]} warnings
 * @property {[number, number]} window
 * @property {number} duration_ns The length of the recording, of which the window is a part.
 * @property {boolean} has_count_loss
 * @property {string[]} scopes By context.
 * @property {import("./readings.js").GroupData[]} groups
 * @property {CounterData[]} counters
 * @property {number[]} counter_order
 * @property {EventSumData[]} event_sums
 * @property {MetricData[]} metrics
 * @property {[number, CurveData][]} frequencies Each CPU's number and curve.
 * @property {import("./tables.js").PhaseData} phases
 * @property {import("./tasks.js").TaskData} tasks
 * @property {Annotation[]} markers
 * @property {[string, Annotation[]][]} losses Each scope's name and losses.
 * @property {Annotation[]} suspends
 */

export class Model {
  /** @param {ReportData} data */
  constructor(data) {
    this.data = data;
    this.groups = data.groups.map((group) => new GroupReadings(group, data.suspends));
    this.lossesByScope = new Map(data.losses);
    /** By counter: pairs of group and column. @type {[number, number][][]} */
    this.columns = data.counters.map(() => []);
    data.groups.forEach(({ counters }, group) => counters.forEach((id, column) => this.columns[id].push([group, column])));
    /** @type {Map<CurveData, Curve>} */
    this.curves = new Map();
  }

  /** Decodes `data` on its first use. @param {CurveData} data */
  getCurve(data) {
    const curve = this.curves.get(data) ?? new Curve(data);
    this.curves.set(data, curve);
    return curve;
  }
}
