// Writes the events of one process's test run. `events.py` describes them.
"use strict";

// Bound now: a test may replace them.
const { openSync, writeSync, closeSync, constants } = require("fs");
const { join, relative } = require("path");
const { stringify } = JSON;

const seen = new Map();
let events;
let running = false;

function send(event) {
  writeSync(events, stringify(event) + "\n");
}

// Straight into the check's log, past any redirection, so that the project never sees it.
function mark(edge) {
  try {
    const output = openSync(join(__dirname, "output"), constants.O_WRONLY);
    writeSync(output, `\x1b_overnight ${edge}\x1b\\`);
    closeSync(output);
  } catch (error) {
    // The check's shell has gone.
  }
}

exports.begin = (runner) => {
  events = openSync(join(__dirname, "events"), constants.O_WRONLY | constants.O_APPEND);
  running = true;
  process.env.OVERNIGHT_IN_TESTS = "1";
  send({ event: "begin", runner });
  mark("begin");
};

exports.test = (path, titles, outcome, unloaded = false) => {
  const name = [path && relative("/workspace", path), ...titles].filter(Boolean).join(" > ");
  const count = (seen.get(name) || 0) + 1;
  seen.set(name, count);
  const id = Buffer.from(count > 1 ? `${name} (${count})` : name).toString(); // Mends lone surrogates.
  send({ event: "test", id, outcome, path: path || "", unloaded });
};

exports.end = (complete, ran = true) => {
  if (!running) return;
  running = false;
  send({ event: "end", complete, ran });
  mark("end");
};
