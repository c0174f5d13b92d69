// SPDX-License-Identifier: GPL-2.0
//
// The totals, means and peaks of one range. It follows summary/stats.rs in met-analysis, so that the
// values equal those of `metctl report --from --to`. NaN stands for no value.

import { NS_PER_SECOND } from "./format.js";
import { evaluateFormula } from "./formula.js";
import { addCounterSums } from "./readings.js";

/** @import { CurveData } from "./curve.js" */
/** @import { EventSumData, MetricData, Model } from "./model.js" */
/** @import { CounterSum } from "./readings.js" */
/** @import { TimeRange } from "./time.js" */

/**
 * `isApproximate` means that the range cuts a bucket of merged readings.
 * @typedef {{isIncomplete: boolean, isEstimate: boolean, isApproximate: boolean}} Quality
 * @typedef {{mean: number, peak: number, peakMark: string, total?: number, quality: Quality}} Stats
 */

/** @param {Quality[]} qualities @returns {Quality} */
const combineQualities = (qualities) => ({
  isIncomplete: qualities.some((it) => it.isIncomplete),
  isEstimate: qualities.some((it) => it.isEstimate),
  isApproximate: qualities.some((it) => it.isApproximate),
});

/** Returns the sum of those `values` that are not NaN, or NaN if all are. @param {number[]} values */
const sumPresent = (values) => values.reduce((sum, value) => (Number.isNaN(value) ? sum : (sum || 0) + value), NaN);

export class RangeStats {
  /** @param {Model} model @param {TimeRange} range */
  constructor(model, { from, to }) {
    this.model = model;
    // Without --from or --to, the report also has what is at the very edge of the recording.
    this.range = { from: from > 0 ? from : -Infinity, to: to < model.data.duration_ns ? to : Infinity };
    this.isWholeRecording = this.range.from === -Infinity && this.range.to === Infinity;
    this.groupSums = model.groups.map((group) => group.sumRange(this.range));
    this.contexts = model.data.scopes.map((scope) => ({ enabledNs: 0, untimedNs: 0, isApproximate: false, hasLoss: this.hasLoss(scope) }));
    this.groupSums.forEach(({ columns, enabledNs, isApproximate }, group) => {
      const context = this.contexts[model.data.groups[group].context];
      context.enabledNs += enabledNs;
      context.untimedNs += Math.max(0, ...columns.map((it) => it.untimedNs));
      context.isApproximate ||= isApproximate;
    });
    this.seconds = this.contexts.reduce((longestNs, it) => Math.max(longestNs, it.enabledNs), 0) / NS_PER_SECOND;
    this.isTimeApproximate = this.groupSums.some((it) => it.isTimeApproximate);
    /** @type {CounterSum[]} */
    this.counterSums = [];
  }

  /** @param {string} scope */
  hasLoss(scope) {
    const { from, to } = this.range;
    return (this.model.lossesByScope.get(scope) ?? []).some((loss) => loss.from < to && (loss.to > from || loss.from >= from));
  }

  /** @param {[number, number][]} columns Pairs of group and column. */
  sumColumns(columns) {
    return addCounterSums(columns.map(([group, column]) => this.groupSums[group].columns[column]));
  }

  /** @param {number} id */
  getCounterSum(id) {
    return (this.counterSums[id] ??= this.sumColumns(this.model.columns[id]));
  }

  /** @param {number} id */
  getContext(id) {
    return this.contexts[this.model.data.counters[id].context];
  }

  /** Returns the time to which an estimate is scaled, which includes other groups' readings without a rate. @param {number} id */
  getScaledNs(id) {
    const { enabledNs, untimedNs } = this.getContext(id);
    return enabledNs + untimedNs - this.getCounterSum(id).untimedNs;
  }

  /** @param {number} id @param {CounterSum} sum */
  getRate(id, sum = this.getCounterSum(id)) {
    const isTooShort = this.isWholeRecording && this.model.data.counters[id].is_too_short;
    return sum.runningNs > 0 && !isTooShort ? (sum.timedCount * NS_PER_SECOND) / sum.runningNs : NaN;
  }

  /** Returns the quality of a value of counter `id` that is computed from `sum`. @param {number} id @returns {Quality} */
  getQuality(id, sum = this.getCounterSum(id)) {
    const [{ is_multiplexed }, context, ownSum] = [this.model.data.counters[id], this.getContext(id), this.getCounterSum(id)];
    const isUnscheduled = is_multiplexed && ownSum.runningNs === 0 && this.getScaledNs(id) > 0;
    return {
      isIncomplete: this.model.data.has_count_loss || ownSum.hasMissingValues || context.hasLoss || isUnscheduled,
      isEstimate: is_multiplexed && sum.runningNs < this.getScaledNs(id),
      isApproximate: context.isApproximate,
    };
  }

  /**
   * Returns the highest step of `curves` inside the range, or `mean` if that is higher, and
   * whether the first curve has a step there.
   * @param {CurveData[]} curves @param {number} mean @param {Quality} quality
   */
  findPeak(curves, mean, { isApproximate }) {
    const bounds = curves.map((curve) => this.model.getCurve(curve).findPeak(this.range));
    const [lower, upper, outer] = /** @type {const} */ (["lower", "upper", "outer"]).map((key) =>
      bounds.reduce((highest, it) => Math.max(highest, it[key]), mean),
    );
    // An approximate mean can be too low, but the true one does not exceed the steps that the range touches.
    const peak = isApproximate ? outer : upper;
    const isAboveLower = peak - lower > 1e-6 * Math.abs(peak);
    const peakMark = isAboveLower ? "≤" : isApproximate && peak === mean ? "≈" : "";
    return { peak, peakMark, hasSteps: bounds[0].hasSteps, mayHaveSteps: bounds[0].mayHaveSteps };
  }

  /** A multiplexed counter's total is scaled to its context's time enabled. @param {number} id */
  getTotal(id) {
    const sum = this.getCounterSum(id);
    if (!sum.hasReadings) {
      return NaN;
    }
    const rate = (sum.timedCount * NS_PER_SECOND) / sum.runningNs;
    const isScaled = sum.runningNs > 0 && this.getQuality(id).isEstimate;
    return Math.round(isScaled ? rate * (this.getScaledNs(id) / NS_PER_SECOND) : sum.timedCount) + Math.round(sum.untimedCount);
  }

  /** @param {number} id @returns {Stats} */
  summarizeCounter(id) {
    const [mean, quality] = [this.getRate(id), this.getQuality(id)];
    return { mean, total: this.getTotal(id), quality, ...this.findPeak([this.model.data.counters[id].curve], mean, quality) };
  }

  /** @param {EventSumData} eventSum @returns {Stats} */
  summarizeEventSum({ counters, is_core, curve }) {
    const members = counters.filter((id) => this.getCounterSum(id).hasReadings);
    const isWeighted = is_core && members.length > 1 && this.seconds > 0;
    /** @param {number} id */
    const getWeight = (id) => (isWeighted ? this.getContext(id).enabledNs / NS_PER_SECOND / this.seconds : 1);
    const mean = sumPresent(members.map((id) => this.getRate(id) * getWeight(id)));

    const quality = combineQualities(counters.map((id) => this.getQuality(id)));
    quality.isEstimate = members.some((id) => this.getQuality(id).isEstimate);
    quality.isApproximate ||= isWeighted && this.isTimeApproximate;
    const rated = members.filter((id) => !Number.isNaN(this.getRate(id)));
    const highestMean = rated.reduce((highest, id) => Math.max(highest, this.getRate(id)), mean);
    const curves = [curve, ...rated.map((id) => this.model.data.counters[id].curve)];
    return { mean, total: sumPresent(members.map((id) => this.getTotal(id))), quality, ...this.findPeak(curves, highestMean, quality) };
  }

  /** The mean is the formula's value for the range's counts, and not a mean of ratios. @param {MetricData} metric @returns {Stats} */
  summarizeMetric(metric) {
    const qualities = [{ isIncomplete: false, isEstimate: false, isApproximate: this.isTimeApproximate }];
    /** @param {number} id */
    const getCount = (id) => {
      const [counter, { enabledNs }] = [this.model.data.counters[id], this.getContext(id)];
      const columns = enabledNs > 0 ? metric.coscheduled_columns[id] : undefined;
      const sum = columns ? this.sumColumns(columns) : this.getCounterSum(id);
      qualities.push(this.getQuality(id, sum));
      const isCore = /^cpu\d+$/.test(this.model.data.scopes[counter.context]);
      return this.getRate(id, sum) * (isCore ? enabledNs / NS_PER_SECOND : this.seconds);
    };
    const result = evaluateFormula(metric.expr, { seconds: this.seconds, getCount, skipsMissing: metric.is_core });
    const [value, quality] = [Number.isFinite(result) ? result : NaN, combineQualities(qualities)];
    if (metric.is_cumulative) {
      return { mean: value / this.seconds, total: value, peak: NaN, peakMark: "", quality };
    }
    // Unlike a counter, a metric has no peak in a range that has no whole step.
    const { peak, peakMark, hasSteps, mayHaveSteps } = this.findPeak([metric.curve], value, quality);
    return { mean: value, peak: metric.has_peak && mayHaveSteps ? peak : NaN, peakMark: peakMark || (hasSteps ? "" : "≈"), quality };
  }
}
