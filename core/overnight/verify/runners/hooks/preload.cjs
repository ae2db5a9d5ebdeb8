// Loaded by every Node process that a check starts. It does nothing unless the process is a test runner.
"use strict";

const HOOKS = [
  [/\/jest(-cli)?\/bin\/jest\.js$/, "./jest.cjs"],
  [/\/vitest\/vitest\.mjs$/, "./vitest.cjs"],
  [/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/, "./mocha.cjs"],
];

try {
  if (!process.env.OVERNIGHT_IN_TESTS && process.argv[1] && require("worker_threads").isMainThread) {
    const script = require("fs").realpathSync(process.argv[1]);
    const hook = HOOKS.find(([pattern]) => pattern.test(script));
    if (process.env.NODE_TEST_CONTEXT === "child-v8") require("./node_test.cjs").attach(script);
    else if (hook) require(hook[1]).attach(script);
  }
} catch (error) {
  // The argument is not a file, or this version of the runner is built differently. It must run all the same.
}
