// SPDX-License-Identifier: GPL-2.0
//
// The tables of phases and of tasks.

import { createElement, findElement, ListLimit } from "./dom.js";
import { addMarks, formatDecimal, formatDuration, formatPercent, NS_PER_SECOND } from "./format.js";
import { isSameRange } from "./time.js";

/** @import { TrackData, TrackSet } from "./slices.js" */
/** @import { TaskTracks } from "./tasks.js" */
/** @import { View } from "./view.js" */

/**
 * @typedef {object} PhaseRow Each number follows its marks.
 * @property {string} name
 * @property {string} suffix
 * @property {[string, number]} seconds
 * @property {[string, number | null][]} values
 * @property {[string, [string, number]][]} task_runtimes
 * @property {[number, number] | null} longest_slice
 *
 * @typedef {object} PhaseData
 * @property {string[]} names
 * @property {string[]} suffixes
 * @property {TrackData[]} tracks
 * @property {number} omitted_slice_count
 * @property {[string, string][]} columns Each column's name and unit.
 * @property {PhaseRow[]} rows
 */

const INITIAL_TASK_COUNT = 20;

/** @param {string} selector @param {HTMLElement[]} headers @param {HTMLElement[][]} rows */
function fillTable(selector, headers, rows) {
  findElement(`${selector} thead`).replaceChildren(createElement("tr", "", ...headers));
  findElement(`${selector} tbody`).replaceChildren(...rows.map((cells) => createElement("tr", "", ...cells)));
}

/** On a narrow screen, the header breaks after underscores. @param {string} name */
function createHeader(name, unit = "") {
  const parts = name.split(/(?<=_)/).flatMap((part) => [part, createElement("wbr", "")]);
  return createElement("th", "", ...parts, unit && ` (${unit})`);
}

/** @param {string} tag @param {TrackSet} tracks @param {string} name */
const createChip = (tag, tracks, name) => createElement(tag, `chip ${tracks.getColor(name)}`, name);

/** @param {string} text @param {number} fraction */
function createBarCell(text, fraction) {
  const cell = createElement("td", "bar", text);
  cell.style.setProperty("--fraction", `${100 * Math.max(0, fraction) || 0}%`);
  return cell;
}

/** The button selects the phase's longest slice. Enter on the selected phase zooms. @param {PhaseRow} row @param {TrackSet} phases @param {View} view */
function createPhaseButton({ name, longest_slice }, phases, view) {
  const [button, [from, to]] = [createChip("button", phases, name), longest_slice ?? [0, 0]];
  button.addEventListener("click", () => view.selectRange(from, to));
  button.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && view.selection && isSameRange(view.selection, { from, to })) {
      event.preventDefault();
      view.zoomToRange();
    }
  });
  return button;
}

/** @param {PhaseData} data @param {TrackSet} phases @param {TrackSet} tasks @param {View} view */
export function showPhaseTable({ columns, rows }, phases, tasks, view) {
  findElement("#phases").hidden = rows.length === 0;
  const maxima = columns.map((_, column) => Math.max(...rows.map(({ values }) => values[column][1] ?? 0)));
  /** @param {PhaseRow} row */
  const createCells = (row) => {
    const [durationMarks, seconds] = row.seconds;
    const runtimes = row.task_runtimes.filter(([, [, runtime]]) => runtime >= seconds / 100);
    const taskParts = runtimes.flatMap(([task, [marks, runtime]]) => [
      createChip("span", tasks, task),
      ` ${addMarks(marks, formatPercent(runtime / seconds))} `,
    ]);
    return [
      createElement("th", "", createPhaseButton(row, phases, view), createElement("small", "", row.suffix)),
      createElement("td", "", addMarks(durationMarks, formatDuration(seconds * NS_PER_SECOND))),
      ...row.values.map(([marks, value], column) => createBarCell(addMarks(marks, formatDecimal(value ?? NaN)), (value ?? 0) / maxima[column])),
      createElement("td", "text", ...taskParts),
    ];
  };
  const headers = [createHeader("Phase"), createHeader("Time"), ...columns.map(([name, unit]) => createHeader(name, unit))];
  const taskHeader = createElement("th", "text", tasks.tracks.length > 0 ? "Tasks, in % of one CPU" : "");
  fillTable("#phases", [...headers, taskHeader], rows.map(createCells));
}

export class TaskTable {
  /** @param {TaskTracks} tasks @param {View} view */
  constructor(tasks, view) {
    this.tasks = tasks;
    this.view = view;
    this.limit = new ListLimit(findElement("#tasks .more"), INITIAL_TASK_COUNT, view.onChange);
  }

  showRuntimes() {
    const { range, filterWords } = this.view;
    const runtimes = this.tasks.rankRuntimes(range).filter(({ name }) => filterWords.every((word) => name.toLowerCase().includes(word)));
    const rows = this.limit.truncateList(runtimes).map(({ name, runtimeNs, marks }) => [
      createElement("th", "", createChip("span", this.tasks, name)),
      createElement("td", "", addMarks(marks, formatDuration(runtimeNs))),
      createBarCell(addMarks(marks, formatPercent(runtimeNs / (range.to - range.from))), runtimeNs / runtimes[0].runtimeNs),
    ]);
    findElement("#tasks").hidden = rows.length === 0;
    fillTable("#tasks", ["Task", "CPU time", "Of one CPU"].map((name) => createHeader(name)), rows);
  }
}
