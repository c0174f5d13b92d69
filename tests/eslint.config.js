// SPDX-License-Identifier: GPL-2.0

"use strict";

const { configs } = require("@eslint/js");
const globals = require("globals");

module.exports = [
  configs.recommended,
  { rules: { curly: "error", eqeqeq: "error", "no-var": "error", "prefer-const": ["error", { destructuring: "all" }] } },
  { files: ["tests/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["tests/{browser,bench}/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["tools/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      // Names from a recording must stay text.
      "no-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
];
