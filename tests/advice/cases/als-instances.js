// Run on Node 22 or older: Node 24's AsyncLocalStorage keeps no list of instances.
// Expected: the time is in AsyncLocalStorage's hook (_propagate), run for each promise. sumPrices is only a victim; the fault is the marked line.
// Advice must say: too many live AsyncLocalStorage instances; share one, or disable() each.
'use strict';

const { stallOnGo } = require('../../support/program');

const { AsyncLocalStorage } = require('node:async_hooks');

function openSession(id) {
  const context = new AsyncLocalStorage(); // guilty
  context.run({ id }, () => {});
}

for (let i = 0; i < 1500; i++) openSession(i);
const priceOf = async (n) => n * 2;

async function sumPrices() {
  let total = 0;
  for (let i = 0; i < 500; i++) total += await priceOf(i);
  return total;
}

stallOnGo(sumPrices);
