// SPDX-License-Identifier: GPL-2.0
//
// A list of rows under one title. It creates only the rows that it shows, which keeps a report of
// hundreds of CPUs quick.

import { cloneTemplate, findElement, ListLimit } from "./dom.js";

/** @import { Row } from "./rows.js" */

/**
 * @typedef {object} RowEntry
 * @property {string} name
 * @property {string | null} scope The PMU or CPU, by whose load it can be sorted.
 * @property {() => Row} createRow
 * @property {(word: string) => boolean} [hasTask] Returns whether the name of one of its tasks contains `word`.
 * @property {Row} [row]
 */

const INITIAL_ROW_COUNT = 16;

export class Section {
  /** @param {string} title @param {RowEntry[]} entries @param {() => void} onChange */
  constructor(title, entries, onChange) {
    this.entries = entries;
    this.element = cloneTemplate("section");
    findElement("summary", this.element).textContent = title;
    this.limit = new ListLimit(findElement(".more", this.element), INITIAL_ROW_COUNT, onChange);
    /** The rows that it shows. @type {Row[]} */
    this.rows = [];
  }

  /** Shows the rows that match all `words`. @param {string[]} words @param {Map<string | null, number>} loads By scope. */
  selectRows(words, loads) {
    const matches = this.entries.filter(({ name, hasTask }) => words.every((word) => name.toLowerCase().includes(word) || hasTask?.(word)));
    /** Uncore PMUs stay before CPUs. @param {RowEntry} entry */
    const getLoad = ({ scope }) => loads.get(scope) ?? Number.MAX_VALUE;
    matches.sort((first, second) => getLoad(second) - getLoad(first));
    const rows = this.limit.truncateList(matches).map((entry) => (entry.row ??= entry.createRow()));
    if (rows.length !== this.rows.length || rows.some((row, index) => row !== this.rows[index])) {
      findElement("div", this.element).replaceChildren(...rows.map((row) => row.element));
    }
    this.element.hidden = rows.length === 0;
    this.rows = rows;
  }
}
