// What the engines could not see is blind time, and never passes for health.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { observe, runLoopscope, startLoopscope, withTarget } = require('../support');
const { after } = require('../support/deployed');

const mishaps = require.resolve('./programs/mishaps');
const crowd = require.resolve('./programs/crowd');
const EXIT_UNSURE = 4;

/** Runs `during` while every thread of loopscope is stopped. */
async function suspended({ process: { pid } }, during) {
  const isStopped = (tid) => /\) T /.test(fs.readFileSync(`/proc/${pid}/task/${tid}/stat`, 'utf8'));
  process.kill(pid, 'SIGSTOP');
  try {
    while (!fs.readdirSync(`/proc/${pid}/task`).every(isStopped)) await sleep(1);
    return await during();
  } finally {
    process.kill(pid, 'SIGCONT');
  }
}

/** The report of a run that is suspended over the target's work, and for `minMs` at least. */
function observeSuspended(scenario, args, minMs = 0) {
  return withTarget(mishaps, { args: scenario }, async (target) => {
    const during = (loopscope) =>
      suspended(loopscope, () => Promise.all([target.run(), sleep(minMs)]));
    return (await observe(target, { args, during })).report;
  });
}

test('ptrace: a stall in a gap fails a gate with 4', () =>
  withTarget(mishaps, { args: ['stall', 600] }, async (target) => {
    const args = ['--engine', 'ptrace', '--json', '--fail-on-stall', 300, '--threshold', 300];
    const loopscope = startLoopscope([target.pid, ...args]);
    await loopscope.watching();
    await suspended(loopscope, () => target.run());
    await loopscope.interrupt();
    const report = await loopscope.report(EXIT_UNSURE);
    assert.equal(report.state, 'unsure');
    assert.ok(report.quality.blindMs >= 600, `${report.quality.blindMs} ms`);
  }));

for (const engine of ['ebpf', 'ptrace']) {
  test(`${engine}: a gap in which the loop only slept is no blind time`, async () => {
    const report = await observeSuspended(['idle'], ['--engine', engine, '--threshold', 300]);
    assert.deepEqual([report.state, report.quality.blindMs], ['healthy', 0]);
  });
}

test('ptrace: turns of Node 18 that cannot be told apart are blind time', async () => {
  const { report } = await withTarget(mishaps, { version: 18, args: ['timers'] }, (target) =>
    observe(target, { args: ['--engine', 'ptrace', '--threshold', 300] }),
  );
  assert.notEqual(report.state, 'healthy');
});

test('ebpf: lost events are blind time, from when the buffer was full', async () => {
  const args = ['--engine', 'ebpf', '--sample-rate', 5000, '--threshold', 20_000];
  const report = await observeSuspended(['stall', 4000], args);
  assert.ok(report.quality.lostEvents > 0, JSON.stringify(report.quality));
  assert.equal(report.state, 'unsure');
  assert.ok(report.quality.blindMs > 0);
});

test('a worker that came and went unseen is blind time', async () => {
  const report = await observeSuspended(['worker'], ['--threshold', 150], 700);
  assert.ok(report.quality.blindMs >= 200, `${report.quality.blindMs} ms`);
});

test('a child that came and went unseen is blind time', async () => {
  const report = await observeSuspended(['child'], ['--children', '--threshold', 150], 1300);
  assert.ok(report.quality.blindMs >= 200, `${report.quality.blindMs} ms`);
});

test('a limit on open files', (t) =>
  withTarget(crowd, { args: [30] }, async ({ pid }) => {
    // Without this capability, the hard limit cannot be raised.
    const limitedTo = (limit) => ({
      wrapper: [...after(`ulimit -n ${limit}`), 'setpriv', '--bounding-set=-sys_resource'],
    });
    const args = [pid, '--children', '--requests', '--json', '-d', 1, '--threshold', 5000];

    await t.test('of 1024 is enough for 31 processes with --requests', async () => {
      const report = await startLoopscope(args, limitedTo(1024)).report();
      assert.deepEqual(report.warnings, []);
      assert.equal(report.targets.length, 31);
    });

    await t.test('that is too low is named, and the rest are blind time', async () => {
      const report = await startLoopscope(args, limitedTo(256)).report();
      assert.equal(report.state, 'unsure');
      assert.ok(report.quality.blindMs >= 1000, `${report.quality.blindMs} ms`);
      assert.ok(report.warnings.length > 0);
      for (const warning of report.warnings) {
        assert.match(warning, /limit of 256 open files; raise/);
      }
    });

    await t.test('that allows no process at all is named', async () => {
      for (const limit of [8, 24, 40, 56, 72]) {
        const { status, stderr } = await runLoopscope(args, limitedTo(limit));
        assert.equal(status, 1, stderr);
        assert.match(stderr, new RegExp(`^[^\\n]*limit of ${limit} open files; raise[^\\n]*\\n$`));
      }
    });
  }));
