// SPDX-License-Identifier: GPL-2.0
//
// Formats numbers and their marks. NaN stands for no value.

export const NS_PER_SECOND = 1e9;
const NO_VALUE = "–";

const FOUR_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const INTEGER = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number} value */
export function formatDecimal(value) {
  if (!Number.isFinite(value)) {
    return NO_VALUE;
  }
  return (Math.abs(value) < 1000 ? FOUR_DIGITS : INTEGER).format(value);
}

/** Formats `value` with an SI prefix. @param {number} value */
export function formatSi(value) {
  // The margin keeps 999.96 from being rounded to 1,000.
  const exponent = Math.min(6, Math.floor(Math.log10(Math.max(1, Math.abs(value) * 1.00005)) / 3));
  const hasPrefix = Number.isFinite(value) && exponent > 0;
  return hasPrefix ? `${formatDecimal(value / 1000 ** exponent)} ${"kMGTPE"[exponent - 1]}` : formatDecimal(value);
}

/** Formats `value` with all its digits, if those fit a column. @param {number} value */
export const formatCount = (value) => (Math.abs(value) < 1e11 ? INTEGER.format(value) : formatSi(value));

/** @param {number} fraction */
export const formatPercent = (fraction) => (fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`);

/** @param {number} durationNs */
export function formatDuration(durationNs) {
  const exponent = Math.min(3, Math.floor(Math.log10(Math.max(1, durationNs)) / 3));
  return `${formatDecimal(durationNs / 1000 ** exponent)} ${["ns", "µs", "ms", "s"][exponent]}`;
}

/** Formats `timeNs` in seconds, with enough decimals for `resolutionNs`. @param {number} timeNs @param {number} resolutionNs */
export function formatSeconds(timeNs, resolutionNs) {
  const decimalCount = Math.ceil(Math.log10(NS_PER_SECOND / resolutionNs) - 1e-9);
  return (timeNs / NS_PER_SECOND).toFixed(Math.max(0, Math.min(9, decimalCount)));
}

/** Formats `timeNs` in seconds, to the nanosecond and without trailing zeros. @param {number} timeNs */
export const formatExactSeconds = (timeNs) => formatSeconds(timeNs, 1).replace(/\.?0+$/, "");

/** Returns the ns in a text of seconds, or NaN if it is no number. @param {string} text */
export function parseSeconds(text) {
  const digits = text.replace(",", ".").replace(/s\s*$/i, "").trim();
  return digits === "" ? NaN : Math.round(Number(digits) * NS_PER_SECOND);
}

/** Puts `marks` before `text`, unless that stands for no value. @param {string} marks @param {string} text */
export const addMarks = (marks, text) => (marks && text !== NO_VALUE ? `${marks} ${text}` : text);
