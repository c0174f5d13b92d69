// SPDX-License-Identifier: GPL-2.0
//
// Changes the view in response to the pointer, the wheel, the keys and the buttons.

import { findElement } from "./dom.js";

/** @import { View } from "./view.js" */

/** A pointer that moves less than this has clicked. */
const MIN_DRAG_PIXELS = 4;

/** @param {Event} event */
const isOnPlot = ({ target }) => target instanceof Element && target.closest(".plot") !== null;

/** Returns the position of `clientX` in the plots, from 0 to 1. @param {number} clientX */
function getPlotFraction(clientX) {
  const { left, width } = findElement("#axis").getBoundingClientRect();
  return Math.max(0, Math.min(1, (clientX - left) / width));
}

/** One pointer selects a range. Two pointers zoom and pan, so that each stays on its time. @param {View} view */
function bindPointers(view) {
  /** The pointers that are down, by ID. @type {Map<number, {startX: number, x: number, timeNs: number}>} */
  const pointers = new Map();
  let [isPinching, previousSelection] = [false, view.selection];

  findElement("#timeline").addEventListener("pointerdown", (event) => {
    if (!isOnPlot(event) || event.button !== 0) {
      return;
    }
    const fraction = getPlotFraction(event.clientX);
    if (event.isPrimary) {
      pointers.clear();
      [isPinching, previousSelection] = [false, view.selection];
    } else {
      [isPinching, view.selection] = [true, previousSelection];
      pointers.forEach((pointer) => (pointer.timeNs = view.getTimeAt(getPlotFraction(pointer.x))));
    }
    pointers.set(event.pointerId, { startX: event.clientX, x: event.clientX, timeNs: view.getTimeAt(fraction) });
    view.moveCursor(isPinching ? null : fraction);
  });

  const applyPinch = () => {
    const [first, second] = pointers.values();
    const [firstFraction, secondFraction] = [first.x, second.x].map(getPlotFraction);
    const visibleNs = (second.timeNs - first.timeNs) / (secondFraction - firstFraction);
    if (visibleNs > 0 && visibleNs < Infinity) {
      const from = Math.round(first.timeNs - firstFraction * visibleNs);
      view.showRange({ from, to: from + Math.round(visibleNs) });
    }
  };
  addEventListener("pointermove", (event) => {
    const [pointer, fraction] = [pointers.get(event.pointerId), getPlotFraction(event.clientX)];
    if (!pointer) {
      return view.moveCursor(isOnPlot(event) ? fraction : null);
    }
    pointer.x = event.clientX;
    view.isDragging ||= Math.abs(pointer.x - pointer.startX) >= MIN_DRAG_PIXELS;
    if (pointers.size > 1) {
      applyPinch();
    } else if (!isPinching) {
      if (view.isDragging) {
        view.selectRange(pointer.timeNs, view.getTimeAt(fraction));
      }
      view.moveCursor(fraction);
    }
  });

  /** @param {PointerEvent} event */
  const releasePointer = (event) => {
    if (pointers.delete(event.pointerId)) {
      if (event.type === "pointerup" && !view.isDragging && !isPinching) {
        view.selection = null;
      }
      view.isDragging &&= pointers.size > 0;
      view.onChange();
    }
  };
  addEventListener("pointerup", releasePointer);
  addEventListener("pointercancel", releasePointer);
  findElement("#timeline").addEventListener("dblclick", (event) => isOnPlot(event) && view.showAll());
}

/** A pinch on a touchpad arrives as a wheel event with Ctrl. @param {View} view */
function bindWheel(view) {
  /** @param {WheelEvent} event */
  const handleWheel = (event) => {
    const deltaX = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      view.zoomBy(2 ** Math.max(-1, Math.min(1, -event.deltaY / 100)), view.getTimeAt(getPlotFraction(event.clientX)));
    } else if (event.shiftKey || Math.abs(deltaX) > Math.abs(event.deltaY)) {
      view.panBy(deltaX / 1000);
    } else {
      return;
    }
    event.preventDefault();
  };
  findElement("#timeline").addEventListener("wheel", (event) => isOnPlot(event) && handleWheel(event), { passive: false });
}

/** @param {View} view */
function bindCommands(view) {
  /** Each has its button, its keys and its action. @type {[string, string[], () => void][]} */
  const commands = [
    ["#earlier", ["ArrowLeft", "a"], () => view.panBy(-0.25)],
    ["#later", ["ArrowRight", "d"], () => view.panBy(0.25)],
    ["#zoom-in", ["+", "=", "w"], () => view.zoomBy(2, view.cursor === null ? undefined : view.getTimeAt(view.cursor))],
    ["#zoom-out", ["-", "s"], () => view.zoomBy(0.5)],
    ["#zoom-to-range", ["Enter"], () => view.zoomToRange()],
    ["#show-all", ["0", "Escape"], () => view.showAll()],
  ];
  for (const [selector, , runCommand] of commands) {
    findElement(selector).addEventListener("click", runCommand);
  }
  addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
    const consumers = key === "Enter" ? "input, button, summary" : "input";
    if (!(ctrlKey || metaKey || altKey || (target instanceof Element && target.matches(consumers)))) {
      commands.find(([, keys]) => keys.includes(key))?.[2]();
    }
  });
  // A control that kept the focus after a pointer's click would consume the next Enter.
  addEventListener("click", ({ detail, target }) => {
    if (detail > 0 && target instanceof Element) {
      /** @type {HTMLElement | null} */ (target.closest("button, summary"))?.blur();
    }
  });
}

/** @param {View} view */
export function bindControls(view) {
  bindPointers(view);
  bindWheel(view);
  bindCommands(view);
}
