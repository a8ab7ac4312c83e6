// The ptrace engine leaves its target as it found it. tests/unit/snapshot_test.c has the system calls.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { randomInt } = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { withoutPerf } = require('../accuracy/without-perf');
const { Child, observe, runLoopscope, startLoopscope, withTarget } = require('../support');

const service = require.resolve('./programs/service');
const KILL_COUNT = 200;
const KILLED_TARGET_COUNT = 4;
// Every request is then a stall, and is stopped as often as the engine ever stops.
const EAGER = { args: ['--engine', 'ptrace', '--threshold', 2], wrapper: withoutPerf() };

const statusOf = (pid, key) =>
  fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`^${key}:\\s*(\\S+)`, 'm'))[1];

async function until(condition) {
  while (!condition()) await sleep(2);
}

async function request({ ready }) {
  const response = await fetch(`http://127.0.0.1:${ready.port}/`);
  assert.equal(await response.text(), 'served');
}

/** Keeps a service busy while `action` runs, and fails if a request does. */
function underLoad(action) {
  return withTarget(service, { version: 22 }, async (target) => {
    let loading = true;
    const load = async () => {
      while (loading) await request(target);
      await request(target);
    };
    const [result] = await Promise.all([action(target).finally(() => (loading = false)), load()]);
    return result;
  });
}

async function answersSignal(target) {
  process.kill(target.pid, 'SIGUSR2');
  await target.message('signalled');
}

test('every signal reaches the target', () =>
  underLoad(async (target) => {
    const during = async () => {
      for (let sent = 0; sent < 200; sent++) await answersSignal(target);
    };
    const { report } = await observe(target, { ...EAGER, during });
    assert.ok(report.quality.samples > 0);
  }));

test('the target runs on while loopscope is suspended', () =>
  underLoad(async (target) => {
    const during = async (loopscope) => {
      for (let round = 0; round < 60; round++) {
        await sleep(randomInt(4));
        loopscope.process.kill(round % 2 ? 'SIGTSTP' : 'SIGSTOP');
        await answersSignal(target);
        await request(target);
        loopscope.process.kill('SIGCONT');
      }
    };
    await observe(target, { ...EAGER, during });
  }));

test('a stopped process is reported, and stays stopped', { timeout: 60_000 }, () =>
  withTarget(service, {}, async (target) => {
    process.kill(target.pid, 'SIGSTOP');
    await until(() => statusOf(target.pid, 'State') === 'T');
    const { report } = await observe(target, { ...EAGER, during: () => sleep(200) });
    assert.equal(report.stalls[0].cause, 'stopped');
    assert.equal(statusOf(target.pid, 'State'), 'T');
    process.kill(target.pid, 'SIGCONT');
    await request(target);
  }),
);

test('a target that a debugger holds is refused, with the pid of the debugger', async (t) => {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-tracer-'));
  t.after(() => fs.rmSync(dir, { recursive: true }));
  execFileSync('cc', ['-o', path.join(dir, 'tracer'), path.join(__dirname, 'programs', 'tracer.c')]);
  await withTarget(service, {}, async (target) => {
    const tracer = new Child([path.join(dir, 'tracer'), target.pid]);
    try {
      await tracer.waitForLine(/holding/);
      const { status, stderr } = await runLoopscope([target.pid, '--engine', 'ptrace']);
      assert.equal(status, 1);
      assert.match(stderr, new RegExp(`^loopscope: .*debugger.*pid ${tracer.process.pid};.*\n$`));
    } finally {
      await tracer.kill();
    }
  });
});

async function killAgainAndAgain(target, count) {
  for (let round = 0; round < count; round++) {
    // A quarter may use perf_event_open, and a tenth die during the attach.
    const wrapper = round % 4 ? EAGER.wrapper : [];
    const loopscope = startLoopscope([target.pid, ...EAGER.args], { wrapper });
    try {
      if (round % 10) await loopscope.watching();
      await sleep(randomInt(25));
    } finally {
      await loopscope.kill();
    }
    await answersSignal(target);
  }
  await until(() => statusOf(target.pid, 'TracerPid') === '0');
}

test(`${KILL_COUNT} kills at random moments fail no request`, { timeout: 240_000 }, async () => {
  const killMany = (target) => killAgainAndAgain(target, KILL_COUNT / KILLED_TARGET_COUNT);
  await Promise.all(Array.from({ length: KILLED_TARGET_COUNT }, () => underLoad(killMany)));
});
