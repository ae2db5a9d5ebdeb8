// Jest takes this file as its results processor, which leaves the project's reporters as they are.
"use strict";

const report = require("./report.cjs");

const OWN_WAY = /^(-[vh]|--(version|help|init|listTests|showConfig|clearCache|testResultsProcessor(=.*)?))$/;

module.exports = (results) => {
  for (const file of results.testResults) {
    if (file.testExecError) report.test(file.testFilePath, [], "failed", true);
    for (const { ancestorTitles, title, status } of file.testResults) {
      const outcome = status === "passed" || status === "failed" ? status : "skipped";
      report.test(file.testFilePath, [...ancestorTitles, title], outcome);
    }
  }
  report.end(!results.wasInterrupted && results.testResults.length >= results.numTotalTestSuites);
  return results;
};

module.exports.attach = () => {
  if (process.argv.some((argument) => OWN_WAY.test(argument))) return;
  report.begin("jest");
  process.argv.splice(2, 0, `--testResultsProcessor=${__filename}`);
  // With no test, Jest says so and exits without results.
  let empty = false;
  const write = process.stdout.write;
  process.stdout.write = function (chunk) {
    empty = /^\S{0,10}No tests found/.test(chunk);
    return write.apply(this, arguments);
  };
  process.once("exit", () => report.end(empty, empty));
};
