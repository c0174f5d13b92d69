// SPDX-License-Identifier: GPL-2.0
//
// The input fields of the range and the filter, and the button that sorts CPUs.

import { findElement, findInput } from "./dom.js";
import { formatExactSeconds, parseSeconds } from "./format.js";

/** @import { View } from "./view.js" */

export class Fields {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.inputs = { from: findInput("#from"), to: findInput("#to") };
    /** The range that the inputs were last given. @type {string} */
    this.rangeKey = "";
    /** The input that has text which is not applied yet. @type {HTMLInputElement | null} */
    this.editedInput = null;
    for (const edge of /** @type {const} */ (["from", "to"])) {
      this.inputs[edge].addEventListener("input", () => (this.editedInput = this.inputs[edge]));
      this.inputs[edge].addEventListener("change", () => this.applyInput(edge));
      this.inputs[edge].addEventListener("blur", () => (this.editedInput = null));
    }
    findInput("#filter").addEventListener("input", () => {
      view.filter = findInput("#filter").value;
      view.onChange();
    });
    findElement("#sort").addEventListener("click", () => {
      view.sortsByLoad = !view.sortsByLoad;
      view.onChange();
    });
  }

  /** @param {HTMLInputElement} input @param {string} message Empty if there is no error. */
  setError(input, message) {
    input.setCustomValidity(message);
    findElement("#error").textContent = this.inputs.from.validationMessage || this.inputs.to.validationMessage;
  }

  /** @param {"from" | "to"} edge */
  applyInput(edge) {
    const [{ whole, range }, input] = [this.view, this.inputs[edge]];
    const timeNs = parseSeconds(input.value);
    const isInside = edge === "from" ? timeNs >= whole.from && timeNs < whole.to : timeNs > whole.from && timeNs <= whole.to;
    this.editedInput = null;
    if (!isInside) {
      const limits = `from ${formatExactSeconds(whole.from)} to ${formatExactSeconds(whole.to)} s`;
      const problem = Number.isNaN(timeNs) ? "is not a time in seconds" : "puts the range outside the report";
      return this.setError(input, `'${input.value}' ${problem}. The report lasts ${limits}.`);
    }
    // If the new edge passes the other one, the range moves and keeps its length.
    const next = { ...range, [edge]: timeNs };
    const signedLengthNs = edge === "from" ? range.to - range.from : range.from - range.to;
    this.view.selectRange(...(next.from < next.to ? [next.from, next.to] : [timeNs, timeNs + signedLengthNs]));
    this.rangeKey = "";
    this.showView();
  }

  showView() {
    const { range, selection, filter, sortsByLoad } = this.view;
    findElement("#zoom-to-range").toggleAttribute("disabled", !selection);
    findElement("#sort").setAttribute("aria-pressed", String(sortsByLoad));
    if (findInput("#filter").value !== filter) {
      findInput("#filter").value = filter;
    }
    if (this.rangeKey === JSON.stringify(range)) {
      return;
    }
    this.rangeKey = JSON.stringify(range);
    for (const edge of /** @type {const} */ (["from", "to"])) {
      const [input, text] = [this.inputs[edge], formatExactSeconds(range[edge])];
      if (input !== this.editedInput && input.value !== text) {
        input.value = text;
        // Tab has selected the old text, so that typing replaces it.
        if (input === document.activeElement) {
          input.select();
        }
      }
      this.setError(input, "");
    }
  }
}
