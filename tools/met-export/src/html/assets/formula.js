// SPDX-License-Identifier: GPL-2.0
//
// Evaluates a metric's formula, as expr.rs in met-metrics does. NaN stands for no value.

/** @typedef {"seconds" | {number: number} | {counts: [number, number][]} | {call: [string, Formula[]]}} Formula */

/** @type {Record<string, (a: number, b: number) => number | boolean>} */
const OPERATORS = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => (b === 0 ? NaN : a / b),
  ratio: (a, b) => (b === 0 ? 0 : a / b),
  rem: (a, b) => Math.trunc(a) % Math.trunc(b),
  min: Math.min,
  max: Math.max,
  lt: (a, b) => a < b,
  gt: (a, b) => a > b,
  and: (a, b) => a !== 0 && b !== 0,
  or: (a, b) => a !== 0 || b !== 0,
  xor: (a, b) => (a !== 0) !== (b !== 0),
};

/**
 * With `skipsMissing`, a sum leaves out the counters that have no count, as for an offline CPU.
 * @param {Formula} formula
 * @param {{seconds: number, getCount: (counter: number) => number, skipsMissing: boolean}} inputs
 * @returns {number}
 */
export function evaluateFormula(formula, inputs) {
  if (formula === "seconds") {
    return inputs.seconds;
  }
  if ("number" in formula) {
    return formula.number ?? NaN;
  }
  if ("counts" in formula) {
    const terms = formula.counts.map(([counter, factor]) => inputs.getCount(counter) * factor);
    const present = terms.filter((term) => !(inputs.skipsMissing && Number.isNaN(term)));
    return present.length > 0 ? present.reduce((sum, term) => sum + term) : NaN;
  }
  const [operator, operands] = formula.call;
  const [a, b, c] = operands.map((operand) => evaluateFormula(operand, inputs));
  if (Number.isNaN(a)) {
    return NaN;
  }
  if (operator === "if") {
    return a === 0 ? c : b;
  }
  return Number.isNaN(b) ? NaN : Number(OPERATORS[operator](a, b));
}
