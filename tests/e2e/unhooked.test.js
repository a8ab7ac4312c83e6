// While all is well, the eBPF engine has no hook on the scheduler and no timer. Each fault here
// begins only once they have gone.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { assertNear, markedLines, observe, stallDuring, unlessGone, withTarget } = require('../support');
const { compiled } = require('../support/c-program');
const { eventually } = require('../support/inspected');

const program = require.resolve('./programs/sudden');
// Waits for a CPU of two fifths of this would keep the hooks.
const THRESHOLD_MS = 300;

/** The scheduler hooks that a process holds, and its perf events. */
function costlyHooks({ process: { pid } }) {
  const describe = (fd) => `${fs.readlinkSync(`/proc/${pid}/fd/${fd}`)} ${fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`)}`;
  const all = fs.readdirSync(`/proc/${pid}/fd`).map((fd) => unlessGone(() => describe(fd)) ?? '');
  return all.flatMap((text) => text.match(/sched_switch|sched_wakeup|\[perf_event\]|uprobe_multi/) ?? []);
}

/** Where uprobes cannot be links they are perf events too. */
function assertUnhooked(loopscope) {
  const hooks = costlyHooks(loopscope);
  const allowed = hooks.includes('uprobe_multi') ? 'uprobe_multi' : '[perf_event]';
  assert.deepEqual(hooks.filter((hook) => hook !== allowed), []);
}

function observeFault(version, args, { run = (target) => target.run(), env } = {}) {
  const options = { version, args, wrapper: ['nice', '-n', '-15'], env: { TARGET_MAKES_UP_FOR_LOAD: '1', ...env } };
  return withTarget(program, options, (target) =>
    observe(target, {
      args: ['--engine', 'ebpf', '--threshold', THRESHOLD_MS],
      async during(loopscope) {
        await eventually(() => assertUnhooked(loopscope));
        return run(target, loopscope);
      },
    }),
  );
}

function onlyStall({ report, measured: { spans } }) {
  const stall = stallDuring(report, spans[0]);
  assert.equal(report.stalls.length, 1);
  assertNear(stall.durationMs, spans[0].durationMs, 150, "the stall's length");
  return stall;
}

const hasFrame = ({ stack }, name, line) =>
  stack.some((frame) => frame.functionName === name && (!line || frame.lineNumber === line));

for (const [version, manner] of [[22, 'idle'], [24, 'spin']]) {
  test(`a sleep with no tick before it: ${manner}, on Node ${version}`, async () => {
    const stall = onlyStall(await observeFault(version, [manner, 'lock']));
    assert.equal(stall.cause, 'lock-wait');
    assert.ok(hasFrame(stall, 'awaitLock', markedLines(program, 'lock')[0]), JSON.stringify(stall.stack));
    assert.ok(stall.breakdown.lockWaitMs > 750, JSON.stringify(stall.breakdown));
  });
}

test('a sleep just after a poll that did not sleep', async (t) => {
  const env = { LD_PRELOAD: compiled(t, 'eager-poll', ['-shared', '-fPIC']) };
  const stall = onlyStall(await observeFault(20, ['idle', 'lock'], { env }));
  assert.equal(stall.cause, 'lock-wait');
  assert.ok(stall.breakdown.lockWaitMs > 750, JSON.stringify(stall.breakdown));
});

test('a child that starts before its turn was seen', async () => {
  const stall = onlyStall(await observeFault(26, ['idle', 'child']));
  assert.deepEqual([stall.cause, stall.evidence.command], ['child-process', 'sleep']);
  assert.ok(hasFrame(stall, 'runChild', markedLines(program, 'child')[0]), JSON.stringify(stall.stack));
});

test('on Node 18, a stall that moves the clock is told from a spin', async () => {
  const stall = onlyStall(await observeFault(18, ['spin', 'timers']));
  assert.ok(hasFrame(stall, 'setTimers'), JSON.stringify(stall));
});

test('on Node 18, short sleeps in successive turns of a spin are not joined', async () => {
  const options = { version: 18, args: ['spin', 'dozes'], wrapper: ['nice', '-n', '-15'] };
  const { report } = await withTarget(program, options, (target) =>
    observe(target, { args: ['--engine', 'ebpf', '--threshold', 70], during: () => target.run() }),
  );
  // Left to the regular drains, most of the eight runs are joined. A busy host can still delay the probes.
  const joined = report.stalls.filter(({ breakdown }) => breakdown.lockWaitMs > 50);
  assert.ok(joined.length <= 2, JSON.stringify(joined.map(({ breakdown }) => breakdown)));
});

test('short sleeps in short turns make an advisory', async () => {
  const { report } = await observeFault(20, ['idle', 'naps']);
  assert.deepEqual(report.stalls, []);
  assert.ok(report.advisories.some(({ type }) => type === 'lock-wait'), JSON.stringify(report.advisories));
});

test('a sleep is a stall also if loopscope is suspended throughout', async () => {
  async function run(target, loopscope) {
    loopscope.process.kill('SIGSTOP');
    try {
      return await target.run();
    } finally {
      loopscope.process.kill('SIGCONT');
    }
  }
  const seen = await observeFault(22, ['idle', 'lock'], { run });
  assert.ok(onlyStall(seen).breakdown.otherWaitMs > 750);
});
