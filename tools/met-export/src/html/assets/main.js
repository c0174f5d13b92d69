// SPDX-License-Identifier: GPL-2.0
//
// Decompresses the embedded data, and builds the report from it.

import { Address } from "./address.js";
import { bindControls } from "./controls.js";
import { createElement, findElement } from "./dom.js";
import { Fields } from "./fields.js";
import { formatSeconds } from "./format.js";
import { Model } from "./model.js";
import { createAnnotationRow, createCounterRow, createEventSumRow, createFrequencyRow, createMetricRow, createTrackRow } from "./rows.js";
import { TrackSet } from "./slices.js";
import { showPhaseTable, TaskTable } from "./tables.js";
import { TaskTracks } from "./tasks.js";
import { renderIfChanged, Timeline } from "./timeline.js";
import { View } from "./view.js";

/** @import { ReportData } from "./model.js" */

/** With more CPUs than this, they start sorted by load. */
const MAX_UNSORTED_CPUS = 8;

/** @returns {Promise<ReportData>} */
function decodeData() {
  const text = atob(String(findElement("#recording").textContent));
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) {
    bytes[index] = text.charCodeAt(index);
  }
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Returns the gaps and lost data in the window, from the earliest, with the scope in each text. @param {ReportData} data */
function listLosses({ losses, window }) {
  const all = losses.flatMap(([scope, list]) => list.map((loss) => ({ ...loss, text: `${scope}: ${loss.text}` })));
  return all.filter(({ from, to }) => to >= window[0] && from <= window[1]).sort((a, b) => a.from - b.from);
}

/** Returns a sentence about the first loss, if there is one, with its time on the timeline's axis. @param {ReportData} data */
function warnOfLosses(data) {
  const losses = listLosses(data);
  return losses.slice(0, 1).map(({ from, to, text }) => {
    const time = `from ${formatSeconds(Math.max(0, from), 1000)} to ${formatSeconds(to, 1000)} s (${text})`;
    return `Counts are missing ${time}${losses.length > 1 ? ", and wherever else the Gaps row shows" : ""}. Values marked ? are incomplete.`;
  });
}

/** @param {Timeline} timeline @param {ReportData} data @param {TrackSet} phases */
function addFixedRows(timeline, data, phases) {
  const marks = data.phases.omitted_slice_count > 0 ? "?" : "";
  const phaseRows = phases.tracks.map((track) => createTrackRow(track, { marks }));
  const gaps = [...listLosses(data), ...data.suspends.filter(({ from, to }) => to > data.window[0] && from < data.window[1])];
  timeline.addFixedRows("#head", phaseRows.slice(0, 1));
  timeline.addFixedRows("#sections", phaseRows.slice(1));
  timeline.addFixedRows("#sections", data.markers.length > 0 ? [createAnnotationRow("Markers", "", data.markers)] : []);
  timeline.addFixedRows("#sections", gaps.length > 0 ? [createAnnotationRow("Gaps", "losses", gaps)] : []);
}

/** @param {Timeline} timeline @param {Model} model @param {TaskTracks} tasks */
function addSections(timeline, model, tasks) {
  const { data } = model;
  /** @param {boolean} isOverall */
  const listMetrics = (isOverall) =>
    data.metrics
      .filter((metric) => metric.is_overall === isOverall)
      .map((metric) => ({ name: metric.name, scope: metric.scope, createRow: () => createMetricRow(model, metric) }));
  const marks = (data.tasks.is_incomplete ? "?" : "") + (data.tasks.resolution_ns > 0 ? "≈" : "");
  const lowercaseNames = tasks.names.map((name) => name.toLowerCase());
  const cpus = tasks.tracks.map((track) => ({
    name: `${track.title} ${track.scope}`,
    scope: track.scope,
    hasTask: (/** @type {string} */ word) => track.keys.some((key) => lowercaseNames[key].includes(word)),
    createRow: () => createTrackRow(track, { marks, tasks: data.tasks }),
  }));
  const frequencies = data.frequencies.map(([cpu, curve]) => {
    const name = `cpu${cpu}/frequency`;
    return { name, scope: `cpu${cpu}`, createRow: () => createFrequencyRow(model, name, curve) };
  });
  const eventSums = data.event_sums.map((sum) => ({ name: sum.name, scope: null, createRow: () => createEventSumRow(model, sum) }));
  const counters = data.counter_order.map((id) => {
    const { name, context } = data.counters[id];
    return { name, scope: data.scopes[context], createRow: () => createCounterRow(model, id) };
  });

  timeline.addSection("Metrics", listMetrics(true));
  timeline.addSection("Tasks by CPU", cpus);
  timeline.addSection("Frequency", frequencies);
  timeline.addSection("Events per second, summed over PMUs or CPUs", eventSums);
  timeline.addSection("Metrics by PMU and CPU", listMetrics(false));
  timeline.addSection("Events per second, by PMU and CPU", counters);
}

/** @param {ReportData} data */
function buildReport(data) {
  document.title = findElement("h1").textContent = data.title;
  findElement("#origin").textContent = data.origin;
  findElement("#warnings").append(...[...warnOfLosses(data), ...data.warnings].map((warning) => createElement("li", "", warning)));

  const whole = { from: data.window[0], to: Math.max(data.window[1], data.window[0] + 1) };
  const cpuCount = Math.max(data.tasks.tracks.length, new Set(data.scopes.filter((scope) => /^cpu\d+$/.test(scope))).size);
  let frameRequest = 0;
  const view = new View(whole, cpuCount > MAX_UNSORTED_CPUS, () => {
    frameRequest ||= requestAnimationFrame(() => {
      frameRequest = 0;
      fields.showView();
      timeline.render();
      renderIfChanged(taskTable, [view.range, view.filter, taskTable.limit.count], () => taskTable.showRuntimes());
      address.writeView();
    });
  });
  const [model, phases, tasks] = [new Model(data), new TrackSet(data.phases, 0), new TaskTracks(data.tasks, whole)];
  const timeline = new Timeline(model, view, tasks.tracks, phases.tracks[0]);
  const [taskTable, fields, address] = [new TaskTable(tasks, view), new Fields(view), new Address(view)];

  addFixedRows(timeline, data, phases);
  addSections(timeline, model, tasks);
  showPhaseTable(data.phases, phases, tasks, view);
  bindControls(view);
  findElement("#sort").hidden = cpuCount < 2;
  findElement("main").hidden = false;
  new ResizeObserver(view.onChange).observe(findElement("#axis"));
}

try {
  buildReport(await decodeData());
} catch (error) {
  findElement("h1").textContent = `This report is damaged, or needs a browser from 2023 or later: ${error}`;
  throw error;
}
