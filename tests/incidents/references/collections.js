// Causes both kinds of collection, and reports them as PerformanceObserver saw them.
'use strict';

const { PerformanceObserver, constants, performance } = require('node:perf_hooks');
const { setTimeout: sleep } = require('node:timers/promises');
const v8 = require('node:v8');

const { nowMs, onGo, timed } = require('../../support/program');

const KINDS = {
  [constants.NODE_PERFORMANCE_GC_MINOR]: 'scavenge',
  [constants.NODE_PERFORMANCE_GC_MAJOR]: 'mark-compact',
};
const retained = Array.from({ length: 500_000 }, (_, id) => ({ id, owner: { id } }));

function allocate() {
  for (let id = 0; id < 150_000; id++) retained[id].owner = { id };
}

globalThis.gc();
onGo(async () => {
  const entries = [];
  new PerformanceObserver((list) => entries.push(...list.getEntries())).observe({ type: 'gc' });
  for (let round = 0; round < 3; round++) {
    await timed(allocate);
    await timed(() => globalThis.gc({ type: 'minor' }));
    await timed(() => globalThis.gc());
  }
  // Entries arrive in a later turn, and heap figures are read a few times a second.
  await sleep(500);
  const originMs = Math.min(...[1, 2, 3].map(() => -performance.now() + nowMs()));
  const pauses = entries
    .filter(({ detail }) => KINDS[detail.kind])
    .map(({ startTime, duration, detail }) => ({
      startMs: originMs + startTime,
      durationMs: duration,
      kind: KINDS[detail.kind],
    }));
  return { pauses, heap: v8.getHeapStatistics() };
});
