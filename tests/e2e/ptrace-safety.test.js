// The ptrace engine leaves its target as it found it. tests/unit/snapshot_test.c has the system calls,
// and faults.test.js the kills.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { withoutPerf } = require('../accuracy/without-perf');
const { Child, observe, stallDuring, startTarget } = require('../support');
const { assertCulprit, favoured, owned } = require('../support/deployed');
const { seededRandom, startService, statusOf } = require('../support/faults');
const { eventually, finish } = require('../support/inspected');
const { compiled } = require('../support/c-program');

test('every signal reaches the target', async (t) => {
  const service = await startService(t);
  const loopscope = await service.watch('stops');
  for (let sent = 0; sent < 200; sent++) await Promise.all([service.request(), service.answersSignal()]);
  assert.ok((await finish(loopscope)).quality.samples > 0);
  await service.assertUnharmed();
});

test('the target runs on while loopscope is suspended', async (t) => {
  const service = await startService(t);
  const loopscope = await service.watch('stops');
  const random = seededRandom('suspended');
  for (let round = 0; round < 60; round++) {
    await sleep(random() * 4);
    loopscope.process.kill(round % 2 ? 'SIGTSTP' : 'SIGSTOP');
    await service.answersSignal();
    await service.request();
    loopscope.process.kill('SIGCONT');
  }
  await finish(loopscope);
  await service.assertUnharmed();
});

for (const [name, wrapper] of [['timer interrupts', []], ['stops alone', withoutPerf()]]) {
  test(`a read far longer than the time between stops ends, and is named, with ${name}`, async (t) => {
    const tokens = require.resolve('./programs/tokens');
    const target = owned(t, await startTarget(tokens, { args: [64], wrapper: favoured }));
    const { report, measured } = await observe(target, { args: ['--engine', 'ptrace'], wrapper });
    const stall = stallDuring(report, measured.spans[0]);
    assert.equal(stall.cause, 'sync-io');
    assertCulprit(stall, { functionName: 'refillTokens' });
  });
}

test('a stopped process is reported, and stays stopped', async (t) => {
  const service = await startService(t);
  process.kill(service.pid, 'SIGSTOP');
  await eventually(() => assert.equal(statusOf(service.pid, 'State'), 'T'));
  const loopscope = await service.watch('stops');
  await sleep(200);
  assert.equal((await finish(loopscope)).stalls[0].cause, 'stopped');
  assert.equal(statusOf(service.pid, 'State'), 'T');
  process.kill(service.pid, 'SIGCONT');
  await service.assertUnharmed();
});

test('a target that a debugger holds is refused, with the pid of the debugger', async (t) => {
  const service = await startService(t);
  const tracer = owned(t, new Child([compiled(t, 'tracer'), service.pid]));
  await tracer.waitForLine(/holding/);
  const { status, stderr } = await service.loopscope('ptrace').wait();
  assert.equal(status, 1);
  assert.match(stderr, new RegExp(`^loopscope: .*debugger.*pid ${tracer.process.pid};.*\n$`));
  await tracer.kill();
  await service.assertUnharmed();
});
