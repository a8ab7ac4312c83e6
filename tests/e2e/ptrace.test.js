// The ptrace engine's answers, and the choice of an engine by the rights at hand.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { asUser, loadMode } = require('../accuracy/modes');
const { withoutPerf } = require('../accuracy/without-perf');
const { testIncidents } = require('../incidents/suite');
const { incidents } = require('../incidents/table');
const { Cgroup, cgroupMount, observe, runLoopscope, stallDuring, withTarget } = require('../support');
const { statusOf } = require('../support/faults');
const { eventually } = require('../support/inspected');

const NOBODY = 65534;
const ONLY_PTRACE = loadMode('ptrace-cap').wrapper;
const idle = require.resolve('../incidents/programs/idle');

const named = (...names) =>
  names.map((name) => ({ ...incidents.find((one) => one.name === name), everyMajor: false }));

testIncidents(named('json-parse', 'exec-sync', 'already-stuck-in-syscall', 'sigstop'), {
  mode: 'ptrace-cap',
});
testIncidents(named('stall-that-sets-timers', 'regex-backtracking', 'read-file'), {
  mode: 'ptrace-owner',
});

for (const version of [18, 22]) {
  test(`a loop that never sleeps has no stall on Node ${version}`, async () => {
    const { report, measured } = await withTarget(
      require.resolve('./programs/never-sleeps'),
      { version },
      (target) => observe(target, { args: ['--engine', 'ptrace'] }),
    );
    // Other load may stretch a turn, but then the program has seen that too.
    const invented = report.stalls.filter(({ durationMs }) => durationMs > 2 * measured.longestMs + 100);
    assert.deepEqual(invented, []);
    assert.equal(report.engine, 'ptrace');
  });
}

test("another user's sleeper is named, though /proc hides its registers", async () => {
  const { report, measured } = await withTarget(
    require.resolve('../incidents/programs/bridge'),
    { wrapper: ['nice', '-n', '-10', ...asUser(NOBODY)] },
    (target) => observe(target, { wrapper: ONLY_PTRACE }),
  );
  const stall = stallDuring(report, measured.spans[0]);
  assert.deepEqual([stall.cause, stall.culprit.functionName], ['lock-wait', 'askWorker']);
});

const skip = !cgroupMount('freezer') && 'the cgroup v1 freezer is not mounted';
test('a sleeper that is frozen where it sleeps is stopped for that long', { skip }, (t) =>
  withTarget(require.resolve('../incidents/programs/bridge'), { args: ['Infinity'] }, async (target) => {
    const HOLD_MS = 400;
    const group = new Cgroup('freezer');
    t.after(() => group.remove());
    group.add(target.pid);
    async function during() {
      target.go();
      await eventually(() => assert.match(fs.readFileSync(`/proc/${target.pid}/wchan`, 'utf8'), /futex/));
      for (const isFrozen of [true, false]) {
        group.setFrozen(isFrozen);
        await sleep(HOLD_MS);
      }
    }
    const { report } = await observe(target, { args: ['--engine', 'ptrace'], during });
    const { stoppedMs, lockWaitMs } = report.stalls.at(-1).breakdown;
    assert.ok(Math.min(stoppedMs, lockWaitMs) > HOLD_MS / 2, `${stoppedMs} ms stopped, ${lockWaitMs} ms on a lock`);
  }),
);

test('a stall that passed while loopscope was suspended gets a warning', () =>
  withTarget(require.resolve('../incidents/programs/bridge'), {}, async (target) => {
    async function during({ process: loopscope }) {
      loopscope.kill('SIGSTOP');
      try {
        await eventually(() => assert.equal(statusOf(loopscope.pid, 'State'), 'T'));
        await target.run();
        await eventually(() => assert.equal(statusOf(target.pid, 'State'), 'S'));
      } finally {
        loopscope.kill('SIGCONT');
      }
    }
    const { report } = await observe(target, { args: ['--engine', 'ptrace'], during });
    assert.match(report.warnings.join('\n'), /may have been missed.* unseen for \d{3,} ms/);
  }));

test('auto takes eBPF where it may, and else says what more rights would add', () =>
  withTarget(idle, {}, async (target) => {
    const during = () => {};
    const asRoot = await observe(target, { during });
    assert.equal(asRoot.report.engine, 'ebpf');
    assert.doesNotMatch(asRoot.stderr, /ptrace/);

    const { report, stderr } = await observe(target, { wrapper: ONLY_PTRACE, during });
    assert.equal(report.engine, 'ptrace');
    assert.match(report.engineLimits, /Node 18/);
    assert.equal(stderr.match(/^loopscope: warning: .*ptrace.*would add.*CAP_SYS_ADMIN/gm).length, 1);

    // The program loads, but cannot be attached.
    const filtered = await observe(target, { wrapper: withoutPerf(), during });
    assert.equal(filtered.report.engine, 'ptrace');
    assert.match(filtered.stderr, /would add .*perf_event_open: Operation not permitted/);
  }));

test('with no right to the target, one line gives the remedy', () =>
  withTarget(idle, {}, async (target) => {
    const { status, stderr } = await runLoopscope([target.pid, '--json'], { wrapper: asUser(NOBODY) });
    assert.equal(status, 1);
    assert.match(stderr, /^loopscope: .*permission.*CAP_SYS_PTRACE.*\n$/);
  }));
