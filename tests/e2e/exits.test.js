// How a target ended, although its parent reaps it at once.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { nodePath, startLoopscope, withTarget } = require('../support');
const { after } = require('../support/deployed');

const mishaps = require.resolve('./programs/mishaps');
const crowd = require.resolve('./programs/crowd');
const EXIT_TARGET_GONE = 2;
const noCore = after('ulimit -c 0');

for (const engine of ['ebpf', 'ptrace']) {
  const args = ['--engine', engine, '--json', '--threshold', 2000];
  const reportOf = (scenario) =>
    withTarget(mishaps, { args: scenario, wrapper: noCore }, async (target) => {
      const loopscope = startLoopscope([target.pid, ...args]);
      await loopscope.watching();
      target.go();
      return loopscope.report(EXIT_TARGET_GONE);
    });

  for (const signal of ['SIGABRT', 'SIGKILL']) {
    test(`${engine}: a target that dies of ${signal} has crashed`, async () => {
      const { state, targets } = await reportOf(['signal', signal]);
      assert.deepEqual([state, targets[0].exit.signal], ['crashed', signal]);
    });
  }

  for (const code of [0, 7]) {
    test(`${engine}: a target that exits with ${code} has not crashed`, async () => {
      const { state, targets } = await reportOf(['exit', code]);
      assert.equal(targets[0].exit.code, code);
      assert.notEqual(state, 'crashed');
    });
  }

  test(`${engine}: a child that is killed has crashed`, () =>
    withTarget(crowd, { args: [2] }, async (target) => {
      const loopscope = startLoopscope([target.pid, '--children', ...args]);
      await loopscope.watching();
      await target.run();
      await loopscope.interrupt();
      const { state, targets } = await loopscope.report();
      const killed = targets.filter(({ exit }) => exit?.signal === 'SIGKILL').map(({ pid }) => pid);
      assert.deepEqual([state, killed], ['crashed', [target.ready.children[0]]]);
    }));

  test(`${engine}: a started program that aborts has crashed`, async () => {
    const program = [nodePath(), '-e', 'setTimeout(process.abort, 50)'];
    const loopscope = startLoopscope([...args, '--', ...program], { wrapper: noCore });
    const { state, targets } = await loopscope.report(EXIT_TARGET_GONE);
    assert.deepEqual([state, targets[0].exit.signal], ['crashed', 'SIGABRT']);
  });
}
