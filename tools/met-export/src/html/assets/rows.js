// SPDX-License-Identifier: GPL-2.0
//
// The kinds of row in the timeline. Each has a plot, and values for the range.

import { cloneTemplate, createElement, createSvg, findElement, setPosition } from "./dom.js";
import { addMarks, formatCount, formatDecimal, formatPercent, formatSi } from "./format.js";
import { rankTimes } from "./slices.js";
import { getFraction } from "./time.js";

/** @import { Annotation, EventSumData, MetricData, Model, SeriesData } from "./model.js" */
/** @import { Track } from "./slices.js" */
/** @import { RangeStats, Stats } from "./stats.js" */
/** @import { TaskData } from "./tasks.js" */
/** @import { TimeRange } from "./time.js" */

/**
 * @typedef {object} Row
 * @property {HTMLElement} element
 * @property {(range: TimeRange, width: number) => Node[]} drawPlot
 * @property {(range: TimeRange, stats: RangeStats) => string[]} formatValues Returns the mean, the peak and the total.
 * @property {(range: TimeRange) => string} formatCursorValue
 * @property {(range: TimeRange) => number} getResolutionNs Returns the longest time in which detail is merged.
 */

/** @param {string} classes @param {string} name */
function createRowElement(classes, name, note = "", description = "") {
  const element = cloneTemplate("row");
  element.className += ` ${classes}`;
  findElement(".name", element).title = [name, description, note].filter(Boolean).join("\n");
  findElement(".name span", element).textContent = name;
  findElement(".name small", element).textContent = note;
  return element;
}

/** Covers `annotations`, with one element for those that touch. @param {Annotation[]} annotations @param {string} className @param {TimeRange} range @param {number} width */
function drawHatching(annotations, className, range, width) {
  /** @type {number[][]} */
  const runs = [];
  for (const { from, to } of annotations.filter((it) => it.to >= range.from && it.from < range.to).sort((a, b) => a.from - b.from)) {
    const [left, right, last] = [Math.max(0, getFraction(range, from)), Math.min(1, getFraction(range, to)), runs.at(-1)];
    if (last && left - last[1] < 1 / width) {
      last[1] = Math.max(last[1], right);
    } else {
      runs.push([left, right]);
    }
  }
  return runs.map(([left, right]) => setPosition(createElement("span", className), left, right));
}

/**
 * @param {Model} model
 * @param {SeriesData & {description?: string}} series
 * @param {{classes: string, unit?: string, scope?: string | null, formatValue: (value: number) => string}} options
 * @param {(stats: RangeStats, range: TimeRange) => Stats} summarize
 * @returns {Row}
 */
function createCurveRow(model, series, { classes, unit, scope, formatValue }, summarize) {
  const [curve, ratio] = [model.getCurve(series.curve), series.running_ratio];
  const note = [unit, ratio !== null && `multiplexed, ran ${formatPercent(ratio)} of the time`].filter(Boolean).join(", ");
  return {
    element: createRowElement(`curve ${classes} ${ratio === null ? "" : "estimate"}`, series.name, note, series.description),
    drawPlot(range, width) {
      const [svg, scale] = curve.drawRange(range, width, formatValue);
      const losses = drawHatching(model.lossesByScope.get(scope ?? "") ?? [], "gap", range, width);
      return [...losses, svg, ...drawHatching(model.data.suspends, "suspend", range, width), scale];
    },
    formatValues(range, stats) {
      const { mean, peak, peakMark, total, quality } = summarize(stats, range);
      const qualityMarks = (quality.isIncomplete ? "?" : "") + (quality.isEstimate ? "~" : "");
      const marks = qualityMarks + (quality.isApproximate ? "≈" : "");
      const formatTotal = formatValue === formatDecimal && Math.abs(total ?? 0) < 1000 ? formatDecimal : formatCount;
      return [
        addMarks(marks, formatValue(mean)),
        addMarks(qualityMarks + peakMark, formatValue(peak)),
        total === undefined ? "" : addMarks(marks, formatTotal(total)),
      ];
    },
    formatCursorValue(range) {
      const { mean, max } = curve.summarizeRange(range);
      return formatValue(mean) + (max > 1.2 * mean && mean > 0 ? ` \npeak ${formatValue(max)}` : "");
    },
    getResolutionNs: (range) => curve.summarizeRange(range).longestMergedNs,
  };
}

/** @param {Model} model @param {number} id */
export function createCounterRow(model, id) {
  const counter = model.data.counters[id];
  const options = { classes: "counter", scope: model.data.scopes[counter.context], formatValue: formatSi };
  return createCurveRow(model, counter, options, (stats) => stats.summarizeCounter(id));
}

/** @param {Model} model @param {EventSumData} eventSum */
export const createEventSumRow = (model, eventSum) =>
  createCurveRow(model, eventSum, { classes: "counter", formatValue: formatSi }, (stats) => stats.summarizeEventSum(eventSum));

/** @param {Model} model @param {MetricData} metric */
export function createMetricRow(model, metric) {
  const [classes, unit] = [`metric ${metric.is_overall ? "overall" : ""}`, metric.unit + (metric.is_cumulative ? "/s" : "")];
  const options = { classes, unit, scope: metric.scope, formatValue: formatDecimal };
  return createCurveRow(model, metric, options, (stats) => stats.summarizeMetric(metric));
}

/** @param {Model} model @param {string} name @param {SeriesData["curve"]} curve */
export function createFrequencyRow(model, name, curve) {
  const options = { classes: "frequency", unit: "MHz", formatValue: formatDecimal };
  return createCurveRow(model, { name, curve, running_ratio: null }, options, (_, range) => {
    const { mean, max, cutsDetail } = model.getCurve(curve).summarizeRange(range);
    const quality = { isIncomplete: false, isEstimate: false, isApproximate: cutsDetail };
    return { mean, peak: max, peakMark: cutsDetail ? "≤" : "", quality };
  });
}

/**
 * @param {Track} track
 * @param {{marks: string, tasks?: TaskData}} options `tasks` is present for a CPU's track.
 * @returns {Row}
 */
export function createTrackRow(track, { marks, tasks }) {
  /** @param {TimeRange} range @returns {[number, number] | undefined} */
  const findLongest = (range) => rankTimes(track.sumTimes(range)).find(([key]) => key !== tasks?.others_index);
  return {
    element: createRowElement("track", track.title),
    drawPlot: (range, width) => track.drawRange(range, width),
    formatValues(range) {
      /** @param {number} timeNs */
      const formatShare = (timeNs) => addMarks(marks, formatPercent(timeNs / (range.to - range.from)));
      const longest = findLongest(range);
      return [
        tasks ? `${formatShare(track.getBusyNs(range))} busy` : "",
        longest ? `${formatShare(longest[1])} ${track.owner.getLabelText(longest[0])}` : "",
        "",
      ];
    },
    formatCursorValue(range) {
      const [longest] = rankTimes(track.sumTimes(range));
      return longest ? track.owner.getLabelText(longest[0]) : tasks ? "idle" : "";
    },
    getResolutionNs: () => tasks?.resolution_ns ?? 0,
  };
}

/** @param {string} name @param {string} classes @param {Annotation[]} annotations @returns {Row} */
export function createAnnotationRow(name, classes, annotations) {
  /** @param {number} from @param {number} to */
  const listOverlaps = (from, to) => annotations.filter((it) => it.to >= from && it.from <= to);
  return {
    element: createRowElement(`track annotations ${classes}`, name),
    drawPlot(range, width) {
      /** @param {number} timeNs */
      const getX = (timeNs) => width * Math.max(0, Math.min(1, getFraction(range, timeNs)));
      const bars = listOverlaps(range.from, range.to).map(({ from, to }) => `M${getX(from) - 1} 20H${getX(to) + 1}V80H${getX(from) - 1}z`);
      return [createSvg(width, [["", bars.join("")]])];
    },
    formatValues: () => ["", "", ""],
    formatCursorValue({ from, to }) {
      const nearby = listOverlaps(from - 4 * (to - from), to + 4 * (to - from));
      return [...new Set(nearby.map(({ text }) => text))].slice(0, 4).join("; ");
    },
    getResolutionNs: () => 0,
  };
}
