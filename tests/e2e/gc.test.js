// Collections and heap figures against what Node says of itself.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { assertNear, observe, overlapping, versions, withTarget } = require('../support');

const collections = require.resolve('../incidents/references/collections');
const allocations = require.resolve('../incidents/references/allocations');

const MB = 2 ** 20;
// With no helper threads, which would compete with the loop for the CPU at the edges of a pause.
const flags = [
  '--expose-gc',
  '--single-threaded-gc',
  '--max-old-space-size=300',
  '--max-semi-space-size=8',
];
const wrapper = ['nice', '-n', '-10'];

for (const version of versions.latest) {
  test(`GC pauses and the heap agree with Node's own figures on Node ${version}`, async () => {
    const { report, measured } = await withTarget(
      collections,
      { version, flags, wrapper },
      observe,
    );
    const [{ gc, heap }] = report.loops;
    assert.equal(gc.exact, true);
    assertNear(gc.count, measured.pauses.length, 2, 'the number of pauses');

    const notable = measured.pauses.filter(({ durationMs }) => durationMs >= 1);
    assert.deepEqual(
      new Set(notable.map(({ kind }) => kind)),
      new Set(['scavenge', 'mark-compact']),
    );
    const inexact = notable.filter((expected) => {
      const pause = overlapping(gc.pauses, expected);
      assert.equal(pause?.kind, expected.kind, `the pause at ${expected.startMs}`);
      const errorMs = Math.max(
        Math.abs(pause.startMs - expected.startMs),
        Math.abs(pause.durationMs - expected.durationMs),
      );
      return errorMs > 2 + 0.1 * expected.durationMs;
    });
    assert.ok(inexact.length <= notable.length / 3, JSON.stringify({ inexact, got: gc.pauses }));

    const { used_heap_size: usedBytes, heap_size_limit: limitBytes } = measured.heap;
    assertNear(heap.usedBytes, usedBytes, 0.15 * usedBytes, 'heap used');
    // Node's figure adds the young generation to the old one's limit, which is the one that kills.
    assert.ok(
      heap.limitBytes >= 300 * MB && heap.limitBytes <= limitBytes,
      `the limit is ${heap.limitBytes}`,
    );
  });

  test(`the allocation rate is right for a known amount on Node ${version}`, async () => {
    const { report, measured } = await withTarget(allocations, { version }, observe);
    const [{ heap }] = report.loops;
    const { allocatedBytes } = measured;
    assertNear(heap.allocatedBytes, allocatedBytes, 0.1 * allocatedBytes, 'bytes allocated');
    const perSecond = allocatedBytes / (report.window.durationMs / 1000);
    assertNear(heap.allocationBytesPerSecond, perSecond, 0.25 * perSecond, 'bytes a second');
  });
}
