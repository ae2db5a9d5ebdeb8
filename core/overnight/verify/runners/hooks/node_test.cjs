// `node --test` runs each file in a child, which sends it serialized events whatever the reporter. This reads along.
"use strict";

const { deserialize } = require("v8");
const report = require("./report.cjs");

// A frame is V8's two-byte header, a four-byte size, and the value.
const PREFIX = 6;

function decode(chunk) {
  if (!Buffer.isBuffer(chunk) || chunk[0] !== 0xff) return {};
  try {
    return deserialize(chunk.subarray(PREFIX)) || {};
  } catch (error) {
    return {};
  }
}

exports.attach = (file) => {
  const titles = [];
  let failed = false;
  let finished = false;
  let began = false;

  function read({ type, data }) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:plan" && data.nesting === 0) finished = true;
    if (type !== "test:pass" && type !== "test:fail") return;
    began = true;
    const outcome = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const suite = data.details.type === "suite";
    // A suite counts only when it hides its tests.
    if (suite && (outcome === "passed" || (outcome === "failed" && failed))) return;
    failed = failed || outcome === "failed";
    report.test(file, [...titles.slice(0, data.nesting), data.name], outcome, suite);
  }

  report.begin("node");
  const write = process.stdout.write;
  process.stdout.write = function (chunk) {
    read(decode(chunk));
    return write.apply(this, arguments);
  };
  process.once("beforeExit", () => (finished = true));
  process.once("exit", (code) => {
    const crashed = code !== 0 && !failed;
    if (crashed) report.test(file, [], "failed", true);
    report.end(finished || (crashed && !began));
  });
};
