// Listens to the events of Mocha's outermost runner, whatever the reporter.
"use strict";

const report = require("./report.cjs");

const OUTCOMES = { pass: "passed", fail: "failed", pending: "skipped" };

exports.attach = (script) => {
  const Runner = require(script.replace(/\/(bin|lib\/cli)\/[^/]+$/, "/lib/runner.js"));
  const emit = Runner.prototype.emit;
  let outermost;
  let finished = 0;

  Runner.prototype.emit = function (name, test) {
    if (name === "start" && !outermost) {
      outermost = this;
      report.begin("mocha");
    }
    if (this === outermost && OUTCOMES[name]) {
      const hook = test.type === "hook";
      if (!hook) finished += 1;
      report.test(test.file, hook ? test.parent.titlePath() : test.titlePath(), OUTCOMES[name], hook);
    }
    const heard = emit.apply(this, arguments);
    if (this === outermost && name === "end") {
      const stopped = this._abort || (this.failures > 0 && this.suite.bail());
      report.end(!stopped || (this.total > 0 && finished >= this.total));
    }
    return heard;
  };
};
