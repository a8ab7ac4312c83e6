// A hot function whose optimised code is thrown away again and again while it runs.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

// V8 soon adapts to any natural cause of deoptimisation, so this needs --allow-natives-syntax.
const deoptimize = new Function('target', '%DeoptimizeFunction(target)');
let calls = 0;

function applyTariffs() {
  let price = 1;
  for (let i = 0; i < 20_000; i++) price = Math.sqrt(price + i); // guilty
  if (++calls % 40 === 0) deoptimize(applyTariffs);
  return price;
}

stallOnGo(() => repeat(applyTariffs));
