// SPDX-License-Identifier: GPL-2.0
//
// Creates elements. Strings become text nodes, so a name from a recording is never parsed as markup.

/** @param {string} selector @param {ParentNode} parent */
export const findElement = (selector, parent = document) => /** @type {HTMLElement} */ (parent.querySelector(selector));

/** @param {string} selector */
export const findInput = (selector) => /** @type {HTMLInputElement} */ (findElement(selector));

/** @param {string} tag @param {string} className @param {(string | Node)[]} children */
export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export function cloneTemplate(id) {
  const template = /** @type {HTMLTemplateElement} */ (findElement(`template#${id}`));
  return /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
}

/**
 * Creates an image that is 100 units high, and stretches to fill its parent.
 * @param {number} width @param {Iterable<[string, string]>} paths Each path's class and data.
 */
export function createSvg(width, paths) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", `0 0 ${width} 100`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const [className, data] of paths) {
    const path = svg.appendChild(document.createElementNS(namespace, "path"));
    path.setAttribute("class", className);
    path.setAttribute("d", data);
  }
  return svg;
}

/** `left` and `right` are fractions of the parent's width. @param {HTMLElement} element @param {number} left */
export function setPosition(element, left, right = NaN) {
  Object.assign(element.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  return element;
}

/** How many more items a long list shows each time that it is expanded. */
const EXPANSION_COUNT = 512;

/** The length of a list, and the button that extends it. */
export class ListLimit {
  /** @param {HTMLElement} button @param {number} count @param {() => void} onChange */
  constructor(button, count, onChange) {
    this.button = button;
    this.count = count;
    button.addEventListener("click", () => {
      this.count += EXPANSION_COUNT;
      onChange();
    });
  }

  /** Returns the items to show, and updates the button. @template T @param {T[]} items */
  truncateList(items) {
    const hiddenCount = items.length - this.count;
    this.button.hidden = hiddenCount <= 0;
    this.button.textContent = `Show ${hiddenCount > EXPANSION_COUNT ? `${EXPANSION_COUNT} of ` : ""}${hiddenCount} more`;
    return items.slice(0, this.count);
  }
}
