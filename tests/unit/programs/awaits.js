// Blocks in each shape of await-shapes.js, in each of V8's tiers, and then with a hook on promises.
// Needs --allow-natives-syntax --sparkplug.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');

const { asyncCallers, functions, shapes } = require('./await-shapes');
const { block } = require('./block');

const native = (name) => new Function('f', `return %${name}(f)`);
const hasMaglev = Number.parseInt(process.versions.node, 10) >= 24;

async function runAll(work) {
  for (const [name, shape] of Object.entries(shapes)) await shape(() => work(name));
}

const blockInAll = () => runAll((name) => block([name, ...asyncCallers()].join(' ')));

async function optimize(request) {
  functions.forEach(native('PrepareFunctionForOptimization'));
  await runAll(() => {});
  functions.forEach(native(request));
}

async function main() {
  await blockInAll();
  functions.forEach(native('CompileBaseline'));
  await blockInAll();
  if (hasMaglev) {
    await optimize('OptimizeMaglevOnNextCall');
    await blockInAll();
  }
  await optimize('OptimizeFunctionOnNextCall');
  await blockInAll();
  await new AsyncLocalStorage().run({}, blockInAll);
}

main();
