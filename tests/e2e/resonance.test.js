// One kind of event that follows another, in real programs.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { observe, startLoopscope } = require('../support');
const { withAftershocks } = require('../support/aftershocks');

test('GC followed by page faults or I/O waits is a resonance', async () => {
  await withAftershocks({ disturber: 'gc', relation: 'coupled' }, async (target) => {
    const { report, measured } = await observe(target);
    const found = report.resonances.find(
      ({ leader, follower }) => leader === 'gc' && ['page-faults', 'io-wait'].includes(follower),
    );
    const all = JSON.stringify(report.resonances);
    assert.equal(found?.pid, target.pid, all);
    assert.ok(found.cases >= measured.rounds / 2 && found.cases <= found.leaderCount, all);
    assert.ok(found.lift >= 1.5 && found.pValue <= 0.05, all);
    assert.ok(found.delayMs <= found.windowMs, all);
    assert.match(found.message, /correlation/);
  });
});

test("a worker's writes and the main thread's waits are in the text report", async (t) => {
  await withAftershocks({ disturber: 'worker', relation: 'coupled' }, async (target) => {
    if (!target.ready.countsWrites) return t.skip('writes to the temporary folder reach no disk');
    const loopscope = startLoopscope([target.pid, '-d', 60]);
    t.after(() => loopscope.kill());
    await loopscope.watching();
    await target.run();
    const text = (await loopscope.interrupt()).stdout.replace(/\s+/g, ' ');
    assert.match(text, /Resonance \(correlation/);
    assert.match(text, /writes by workers come with or before lock waits .* of \d+ cases/);
  });
});
