// Resource series, and one kind of event that follows another, in real programs.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');
const { gunzipSync } = require('node:zlib');

const { runLoopscope, startLoopscope } = require('../support');
const { withAftershocks } = require('../support/aftershocks');
const { favoured, owned, scratchDir } = require('../support/deployed');

/** Runs the target's work under loopscope, and gives what that printed. */
async function watch(t, target, args) {
  const loopscope = owned(t, startLoopscope(args, { wrapper: favoured }));
  await loopscope.watching();
  const measured = await target.run();
  const { status, stdout, stderr } = await loopscope.interrupt();
  assert.equal(status, 0, stderr);
  return { measured, stdout };
}

/** Asserts that the page has each lane, by title and then owner, and that it is not flat. */
function assertLanes(file, expected) {
  const [, data] = fs.readFileSync(file, 'utf8').match(/"application\/gzip">([^<]*)</);
  const { lanes } = JSON.parse(gunzipSync(Buffer.from(data, 'base64'))).timeline;
  const drawn = lanes
    .filter(({ values }) => values.some((value) => value > 0))
    .map(({ title, owner }) => `${title}: ${owner}`);
  for (const [title, owners] of Object.entries(expected)) {
    const missing = owners.filter((owner) => !drawn.includes(`${title}: ${owner}`));
    assert.deepEqual(missing, [], `no ${title} of ${missing} among ${drawn}`);
  }
}

const inOneLine = (text) => text.replace(/\s+/g, ' ');

// Both programs mostly sleep.
describe('resonance', { concurrency: true }, () => {
  test('GC followed by page faults or I/O waits, live and from its recording', async (t) => {
    const [dir, page] = ['night', 'page.html'].map((name) => path.join(scratchDir(t), name));
    await withAftershocks({ disturber: 'gc', relation: 'coupled' }, async (target) => {
      const { pid } = target;
      const { measured, stdout } = await watch(t, target, ['record', pid, '-o', dir, '--json']);
      const { resonances } = JSON.parse(stdout);
      const found = resonances.find(
        ({ leader, follower }) => leader === 'gc' && follower === 'page-faults',
      );
      const all = JSON.stringify(resonances);
      assert.equal(found?.pid, pid, all);
      assert.ok(found.cases >= measured.rounds / 2 && found.cases <= found.leaderCount, all);
      assert.ok(found.lift >= 1.5 && found.pValue <= 0.05, all);
      assert.ok(found.delayMs <= found.windowMs, all);
      assert.match(found.message, /correlation/);

      const replayed = await startLoopscope(['report', dir, '--json']).report();
      assert.deepEqual(replayed.resonances, resonances);
      const text = (await runLoopscope(['report', dir, '--html', page])).stdout;
      assert.match(inOneLine(text), /GC pauses are followed by page faults .* of \d+ cases/);
      const [thread, v8] = [`thread ${pid}`, `v8 ${pid}`];
      assertLanes(page, {
        CPU: [thread, 'V8 helper threads', 'process', 'host'],
        'Time in GC': [v8],
        'Heap used': [v8],
        Allocation: [v8],
        'Minor faults': [thread, 'process'],
        RSS: ['process'],
        ...(target.ready.countsWrites && {
          'Blocked on I/O': [thread],
          'Storage writes': [thread, 'process'],
        }),
      });
    });
  });

  test("a worker's writes and the main thread's waits, in the plain report", async (t) => {
    const page = path.join(scratchDir(t), 'page.html');
    await withAftershocks({ disturber: 'worker', relation: 'coupled' }, async (target) => {
      if (!target.ready.countsWrites) return t.skip('writes to the temporary folder reach no disk');
      const { measured, stdout } = await watch(t, target, [target.pid, '-d', 60, '--html', page]);
      assert.match(stdout, /Resonance \(correlation/);
      assert.match(inOneLine(stdout), /by workers come with or before lock waits .* of \d+ cases/);
      const worker = `thread ${measured.workerTid}`;
      assertLanes(page, {
        CPU: [worker],
        'Storage writes': [worker],
        'Lock wait': [`thread ${target.pid}`],
      });
    });
  });
});
