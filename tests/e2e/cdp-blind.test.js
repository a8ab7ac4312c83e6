// The cdp engine owns up to each stretch in which it could have missed a stall.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');

const { favoured } = require('../support/deployed');
const { ask, eventually, finish, newNetwork } = require('../support/inspected');

// So long that other load on the machine makes neither a stall nor a gap.
const PATIENT = ['--engine', 'cdp', '-t', 400];

async function start(t, args = []) {
  const network = await newNetwork(t);
  return { network, target: await network.start({ flags: ['--inspect=0'], args, wrapper: favoured }) };
}

function assertBlind(report, leastMs) {
  assert.ok(report.quality.blindMs >= leastMs, `blind for ${report.quality.blindMs} ms`);
  assert.notEqual(report.state, 'healthy');
}

describe('blind time', { concurrency: 2 }, () => {
  test('a stall after the heartbeat has given up on a suspended loopscope', async (t) => {
    const { network, target } = await start(t);
    const loopscope = await network.watch([target.pid, ...PATIENT]);
    loopscope.process.kill('SIGSTOP');
    await eventually(async () => assert.deepEqual(await ask(target, 'state'), target.ready.state));
    await ask(target, 'stall 600');
    loopscope.process.kill('SIGCONT');
    assertBlind(await finish(loopscope), 600);
  });

  test('workers, unless one thread was chosen', async (t) => {
    const { network, target } = await start(t, ['threads']);
    const whole = await network.watch([target.pid, ...PATIENT]);
    await ask(target, 'worker');
    assertBlind(await finish(whole), 300);

    const chosen = await network.watch([target.pid, ...PATIENT, '--target', 0]);
    await ask(target, 'worker');
    assert.equal((await finish(chosen)).quality.blindMs, 0);
  });

  test('a worker that starts later', async (t) => {
    const { network, target } = await start(t);
    const loopscope = await network.watch([target.pid, ...PATIENT]);
    await ask(target, 'start-workers');
    await ask(target, 'worker');
    assertBlind(await finish(loopscope), 300);
  });

  test('one of two processes, whose inspector closes', async (t) => {
    const { network, target } = await start(t);
    const other = await network.start({ flags: ['--inspect=0'] });
    const loopscope = await network.watch([target.pid, other.pid, ...PATIENT]);
    await ask(target, 'close-inspector');
    await ask(target, 'stall 600');
    await loopscope.interrupt();
    assertBlind(await loopscope.report(1), 600);
  });
});
