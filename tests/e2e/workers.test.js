// Worker threads: each has a loop of its own.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const {
  markedLines,
  observe,
  stallDuring,
  startLoopscope,
  startTarget,
  versions,
  withTarget,
} = require('../support');
const {
  assertCulprit,
  assertFault,
  favoured,
  nextStall,
  owned,
  summaryOf,
} = require('../support/deployed');

const pool = require.resolve('./programs/pool');

for (const version of [...versions.latest, 'debian']) {
  test(`each worker's stall is its own, on Node ${version}`, async () => {
    const { report, measured } = await withTarget(pool, { version, wrapper: favoured }, observe);
    const { pid } = report.targets[0];
    const roles = Object.fromEntries(report.loops.map(({ tid, role }) => [tid, role]));
    const workers = Object.fromEntries(measured.workers.map(({ tid }) => [tid, 'worker']));

    assert.deepEqual(roles, { [pid]: 'main', ...workers });
    for (const { tid, cause, span } of measured.workers) {
      const stalls = report.stalls.filter((stall) => stall.tid === tid);
      assertFault(stallDuring({ stalls }, span), cause);
      assert.ok(report.blockingPatterns.some((found) => found.tid === tid));
    }
    const inMain = report.stalls.filter((stall) => stall.tid === pid);
    assert.ok(!inMain.some((stall) => stall.culprit?.url.endsWith('orders.js')));
  });
}

for (const version of [18, 26]) {
  test(`workers that start later and never yield are found, on Node ${version}`, async (t) => {
    const options = { version, args: ['late'], wrapper: favoured };
    const target = owned(t, await startTarget(pool, options));
    const loopscope = owned(t, startLoopscope([target.pid, '--watch', '--json']));
    await loopscope.watching();

    // The second is likely to get the first one's stack, and its descriptors.
    for (let started = 0; started < 2; started++) {
      const { tid } = await target.run();
      const stuck = await nextStall(loopscope, (stall) => stall.tid === tid && stall.ongoing);
      assert.equal(stuck.role, 'worker');
      assertCulprit(stuck, { functionName: 'searchForever', lineNumber: markedLines(pool)[0] });
      await target.run();
      await nextStall(loopscope, (stall) => stall.id === stuck.id && !stall.ongoing);
    }

    const { status, stdout } = await loopscope.interrupt();
    const summary = summaryOf(stdout);
    assert.equal(status, 0);
    assert.deepEqual(summary.loops.map(({ role }) => role).sort(), ['main', 'worker', 'worker']);
    assert.deepEqual(summary.warnings, []);
  });
}
