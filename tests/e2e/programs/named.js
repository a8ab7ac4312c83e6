// Stalls in code that is hard to name. The test writes the files that it loads from a folder.
'use strict';

const { compute, stepsOnGo } = require('../../support/steps');

const folder = process.argv[2];
const { count } = require(`${folder}/node_modules/counter`);
const SPIN = 'let x = 0; for (let i = 0; i < 2e6; i++) x = (x * 31 + i) % 1009; return x;';

const evaluated = eval(`(function evaluated() { ${SPIN} })`); // eval
const built = new Function(SPIN); // Function
const nested = eval('new Function("unused", SPIN)'); // nested

class Worker {
  constructor(name, run) {
    this.run = run;
  }
}

function spin() {
  let x = 0;
  for (let i = 0; i < 2e6; i++) x = (x * 31 + i) % 1009;
  return x;
}

const worker = new Worker('mail', () => spin(), { connection: { host: 'localhost' } }); // argument
const table = {};
table.first = table.second = function () {
  return spin(); // assigned
};

function fill() {
  const rows = Array.from({ length: 2 }, () => spin()); // element
  return rows;
}

const steps = {
  wasm: () => compute(() => count(5e7)),
  eval: () => compute(evaluated),
  Function: () => compute(built),
  nested: () => compute(nested),
  argument: () => compute(worker.run),
  assigned: () => compute(table.first),
  element: () => compute(fill),
};

if (process.features.typescript) {
  const { total } = require(`${folder}/total.cts`);
  steps.typescript = () => compute(() => total(2e6));
}
stepsOnGo(steps);
