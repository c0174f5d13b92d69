// SPDX-License-Identifier: GPL-2.0
//
// Keeps the view in the URL's fragment, as in #zoom=1-2&select=1.25-1.5&filter=ddr&sort=load.

import { formatExactSeconds, parseSeconds } from "./format.js";
import { isSameRange } from "./time.js";

/** @import { TimeRange } from "./time.js" */
/** @import { View } from "./view.js" */

/** Browsers refuse to change the address more often than this for long. */
const MIN_WRITE_INTERVAL_MS = 350;

/** @param {TimeRange} range */
const formatRangeParameter = ({ from, to }) => `${formatExactSeconds(from)}-${formatExactSeconds(to)}`;

/** Returns the part of `whole` that `text` gives, or null if there is none. @param {string | null} text @param {TimeRange} whole */
function parseRangeParameter(text, whole) {
  const [startNs, endNs] = (text ?? "").split("-").map(parseSeconds);
  const range = { from: Math.max(whole.from, startNs), to: Math.min(whole.to, endNs) };
  return range.from < range.to ? range : null;
}

export class Address {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.sortsByLoadByDefault = view.sortsByLoad;
    /** The fragment that the view had when the address was last read or written. */
    this.fragment = "";
    this.isThrottled = false;
    addEventListener("hashchange", () => this.readView());
    this.readView();
  }

  formatFragment() {
    const { whole, visible, selection, filter, sortsByLoad } = this.view;
    const parameters = {
      zoom: isSameRange(visible, whole) ? "" : formatRangeParameter(visible),
      select: selection ? formatRangeParameter(selection) : "",
      filter,
      sort: sortsByLoad === this.sortsByLoadByDefault ? "" : sortsByLoad ? "load" : "number",
    };
    return String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== "")));
  }

  readView() {
    const [view, parameters] = [this.view, new URLSearchParams(location.hash.slice(1))];
    view.selection = parseRangeParameter(parameters.get("select"), view.whole);
    view.filter = parameters.get("filter") ?? "";
    view.sortsByLoad = parameters.has("sort") ? parameters.get("sort") === "load" : this.sortsByLoadByDefault;
    view.showRange(parseRangeParameter(parameters.get("zoom"), view.whole) ?? view.whole);
    this.fragment = this.formatFragment();
  }

  writeView() {
    const fragment = this.formatFragment();
    if (fragment !== this.fragment && !this.isThrottled) {
      [this.fragment, this.isThrottled] = [fragment, true];
      history.replaceState(null, "", Object.assign(new URL(location.href), { hash: fragment }));
      setTimeout(() => {
        this.isThrottled = false;
        this.writeView();
      }, MIN_WRITE_INTERVAL_MS);
    }
  }
}
