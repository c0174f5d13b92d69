// SPDX-License-Identifier: GPL-2.0
//
// Starts headless Chromium, and talks to it over the DevTools pipe.

"use strict";

const { spawn } = require("child_process");

exports.launchChromium = async () => {
  const flags = ["--remote-debugging-pipe", "--disable-gpu", "--log-level=3", "--disable-background-networking"];
  if (process.getuid?.() === 0) {
    flags.push("--no-sandbox");
  }
  const env = { ...process.env, LD_LIBRARY_PATH: process.env.CHROMIUM_LIBRARIES };
  const browser = spawn(String(process.env.CHROMIUM), flags, { env, stdio: ["ignore", "ignore", "inherit", "pipe", "pipe"] });
  const [commands, replies] = browser.stdio.slice(3);

  const listeners = new Map();
  const events = [];
  let partialMessage = "";
  replies.setEncoding("utf8").on("data", (chunk) => {
    const messages = (partialMessage + chunk).split("\0");
    partialMessage = messages.pop() ?? "";
    for (const message of messages.map((text) => JSON.parse(text))) {
      events.push(message);
      listeners.get(message.id ?? message.method)?.(message);
    }
  });

  let id = 0;
  const session = {};
  const send = (method, params = {}) =>
    new Promise((resolve, reject) => {
      listeners.set(++id, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
      commands.write(`${JSON.stringify({ id, method, params, ...session })}\0`);
    });

  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  Object.assign(session, await send("Target.attachToTarget", { targetId, flatten: true }));
  await Promise.all(["Page", "Network", "Runtime"].map((domain) => send(`${domain}.enable`)));

  /** Sends a command that loads a document, and waits until that has loaded. */
  const load = async (method, params) => {
    const loaded = new Promise((resolve) => listeners.set("Page.loadEventFired", resolve));
    await send(method, params);
    await loaded;
  };
  /** Calls `run` with `values` in the document. */
  const evaluate = async (run, ...values) => {
    const expression = `(${run})(...${JSON.stringify(values)})`;
    const { result, exceptionDetails } = await send("Runtime.evaluate", { expression, returnByValue: true, awaitPromise: true });
    if (exceptionDetails) {
      throw new Error(result.description);
    }
    return result.value;
  };
  return { send, load, evaluate, events, close: () => browser.kill() };
};
