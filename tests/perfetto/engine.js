// SPDX-License-Identifier: GPL-2.0
//
// Runs Perfetto's WebAssembly trace processor in Node.js.

"use strict";

const fs = require("fs");
const path = require("path");
const timers = require("timers/promises");
const vm = require("vm");

// Values of TraceProcessorRpc.TraceProcessorMethod.
const [APPEND_TRACE_DATA, FINALIZE_TRACE_DATA, QUERY_STREAMING, RESET_TRACE_PROCESSOR] = [1, 2, 3, 11];

/** @param {number} value @returns {number[]} */
const encodeVarint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...encodeVarint(value >>> 7)]);

/** Encodes a length-delimited protobuf field. @param {number} number @param {Buffer} bytes */
const encodeField = (number, bytes) =>
  Buffer.concat([Buffer.from([...encodeVarint(number * 8 + 2), ...encodeVarint(bytes.length)]), bytes]);

/** Starts the trace processor in `directory`. A process can start only one. @param {string} directory */
async function startEngine(directory) {
  // The engine expects to be a web worker.
  class FileRequest {
    /** @param {string} _method @param {string} name */
    open(_method, name) {
      this.response = new Uint8Array(fs.readFileSync(path.join(directory, name))).buffer;
    }
    send() {}
  }
  const worker = { location: { href: "" }, onmessage: () => {} };
  Object.assign(globalThis, { self: worker, WorkerGlobalScope: class {}, XMLHttpRequest: FileRequest });
  vm.runInThisContext(`(function (process) {${fs.readFileSync(path.join(directory, "engine_bundle.js"))}\n})`)();

  /** @type {Buffer[]} */
  const replies = [];
  const port = {
    postMessage: (/** @type {Uint8Array} */ bytes) => replies.push(Buffer.from(bytes)),
    onmessage: () => {},
  };
  worker.onmessage({ data: port });
  await timers.setTimeout();

  /** Sends one TraceProcessorRpc message, and returns the reply. @param {number} method @param {Buffer[]} fields */
  function sendRequest(method, ...fields) {
    port.onmessage({ data: encodeField(1, Buffer.concat([Buffer.from([2 * 8, method]), ...fields])) });
    return Buffer.concat(replies.splice(0));
  }

  /** Returns the lines of the column `row` of a query. @param {string} sql */
  function queryLines(sql) {
    // The control characters delimit the result, so that the reply need not be decoded.
    const query = `select char(2, 2) || ifnull(group_concat(row, char(10)), '') || char(3, 3) from (${sql})`;
    const reply = sendRequest(QUERY_STREAMING, encodeField(103, encodeField(1, Buffer.from(query))));
    const end = reply.indexOf("\x03\x03");
    if (end < 0) {
      throw new Error(`the query failed: ${reply}`);
    }
    const text = reply.toString("utf8", reply.lastIndexOf("\x02\x02", end) + 2, end);
    return text ? text.split("\n") : [];
  }

  return {
    /** Replaces the loaded trace. @param {Buffer} trace */
    loadTrace(trace) {
      sendRequest(RESET_TRACE_PROCESSOR);
      sendRequest(APPEND_TRACE_DATA, encodeField(101, trace));
      sendRequest(FINALIZE_TRACE_DATA);
    },
    queryLines,
    /** Returns an array of `columns` for each row. @param {string} columns @param {string} source */
    queryRows: (columns, source) =>
      queryLines(`select json_array(${columns}) as row from ${source}`).map((line) => JSON.parse(line)),
  };
}

module.exports = { startEngine };
