// Blocks at one known stack after another, each printed first, until a byte comes on its input.
'use strict';

const fs = require('node:fs');
const vm = require('node:vm');

const native = (call) => new Function('f', `return %${call}`);
const prepare = native('PrepareFunctionForOptimization(f)');
const neverOptimize = native('NeverOptimizeFunction(f)');
const deoptimize = native('DeoptimizeFunction(f)');
const hasMaglev = parseInt(process.versions.node) >= 22 && native('IsMaglevEnabled()')();
const tiers = [
  () => {},
  native('CompileBaseline(f)'),
  ...(hasMaglev ? [native('OptimizeMaglevOnNextCall(f)')] : []),
  native('OptimizeFunctionOnNextCall(f)'),
];
const state = { armed: false, invalidate: null };

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) =>
  sites
    .filter((site) => site.getLineNumber())
    .map((site) => {
      const url = site.getScriptNameOrSourceURL() ?? '';
      return `${url}:${site.getLineNumber()}:${site.getColumnNumber()} `;
    });

function block() {
  if (!state.armed) return 1;
  if (state.invalidate) deoptimize(state.invalidate);
  fs.writeSync(1, `${new Error().stack.slice(1).join('')}\n`);
  return fs.readSync(0, Buffer.alloc(1));
}
neverOptimize(block);

function leaf(x) {
  const next = x + 1;
  return next + block() + x;
}

// Maglev peels this loop, and then knows no position within it.
function loop(x) {
  let sum = 0;
  for (let i = 0; i < 2; i++) {
    sum += leaf(x + i);
  }
  return sum;
}

class Shape {
  side = /* 😀 */ block();
}

const inEval = eval('(function évalué(f) {\r\n\r  return f();\u2028})');
const withUrl = eval('(f, g) =>\n f(g)\n//# sourceURL=virtual.js\n//# sourceMappingURL=virtual.map');
const shifted = vm.runInThisContext('(f, g, h) => f(g, h)', {
  filename: `script-of-process-${process.pid}.js`,
  lineOffset: 10,
  columnOffset: 5,
});
const build = () => String(new Shape());
const viaDate = () => Date.parse({ toString: () => shifted(withUrl, inEval, build) });

state.armed = true;
JSON.parse('1', () => JSON.stringify({ toJSON: viaDate }));

for (const compile of tiers) {
  state.armed = false;
  state.invalidate = null;
  prepare(loop);
  prepare(leaf);
  loop(1);
  loop(2);
  compile(loop);
  loop(3);
  state.armed = true;
  loop(4);
  state.invalidate = loop;
  loop(5);
}
