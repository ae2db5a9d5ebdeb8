// One more reporter for Vitest.
"use strict";

const report = require("./report.cjs");

// Vite serves no file from outside the project, but leaves a data URL to Node.
const AS_URL = `data:text/javascript,export{default}from"file://${__filename}"`;
const NO_TESTS = /^(-[vh]|--version|--help|list|init|bench)$/;
const OUTCOMES = { pass: "passed", fail: "failed", skip: "skipped", todo: "skipped" };

// Returns whether every test under the task has a result.
function walk(file, task, titles) {
  const result = task.result || {};
  if (!task.tasks) {
    const outcome = OUTCOMES[result.state] || OUTCOMES[task.mode];
    if (outcome) report.test(file, titles, outcome);
    return Boolean(outcome);
  }
  if (result.errors && result.errors.length) report.test(file, titles, "failed", true);
  return task.tasks.map((child) => walk(file, child, [...titles, child.name])).every(Boolean);
}

module.exports = class {
  onInit(vitest) {
    this.vitest = vitest;
  }

  // Vitest 3 calls both of these, earlier versions only the first, and later ones only the second.
  onFinished() {
    if (this.done) return;
    this.done = true;
    const files = this.vitest.state.getFiles();
    const whole = files.map((file) => {
      const titles = file.projectName ? [`[${file.projectName}]`] : [];
      return walk(file.filepath, file, titles) && Boolean(file.result);
    });
    this.complete = whole.every(Boolean) && !this.vitest.isCancelling;
    // The other reporters have yet to print what the tests did.
    process.once("exit", () => report.end(this.complete));
  }

  onTestRunEnd() {
    this.onFinished();
  }
};

module.exports.attach = () => {
  const { argv } = process;
  if (argv.some((argument) => NO_TESTS.test(argument))) return;
  report.begin("vitest");
  const chosen = argv.some((argument) => argument.startsWith("--reporter"));
  const end = argv.includes("--") ? argv.indexOf("--") : argv.length;
  argv.splice(end, 0, ...(chosen ? [] : ["--reporter=default"]), `--reporter=${AS_URL}`);
};
