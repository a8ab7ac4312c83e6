// Two plain faults, for tests of where a program runs. Each "go" makes one stall of each.
'use strict';

const { nowMs, onGo, repeat, timed } = require('../../support/program');

const STALL_MS = 150;
const orders = Array.from({ length: 5000 }, (_, id) => ({ id, sku: `sku-${id}`, price: id / 7 }));
const payload = JSON.stringify(orders);

function scoreOrders() {
  let score = 1;
  for (let round = 1; round < 500_000; round++) score = (score * 31 + round) % 65_521; // cpu-hog
  return score;
}

function parseOrders() {
  return JSON.parse(payload); // json-heavy
}

/** Gives the span of one stall made of `work`. */
async function stall(work) {
  const span = {};
  await timed(() => {
    span.startMs = nowMs();
    repeat(() => (span.result = typeof work()), STALL_MS);
    span.durationMs = nowMs() - span.startMs;
  });
  return span;
}

const faults = { 'cpu-hog': () => stall(scoreOrders), 'json-heavy': () => stall(parseOrders) };

/** Gives the span of each fault, by its cause. */
async function stallEachWay() {
  return { 'cpu-hog': await faults['cpu-hog'](), 'json-heavy': await faults['json-heavy']() };
}

if (require.main === module) onGo(stallEachWay, { outerPid: Number(process.env.OUTER_PID) });

module.exports = { faults, stallEachWay };
