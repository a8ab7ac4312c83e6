// Each "go" does what the first argument names: something that a watcher might miss.
'use strict';

const { fork } = require('node:child_process');
const { once } = require('node:events');
const { Worker, isMainThread } = require('node:worker_threads');

const { nowMs, onGo, repeat, sayBlocking, timed } = require('../../support/program');

const [, , scenario, argument] = process.argv;
const spin = (/** @type {number} */ ms) => repeat(() => Math.sqrt(nowMs()), ms);

/** @type {Record<string, () => unknown>} */
const scenarios = {
  idle: () => new Promise((resolve) => setTimeout(resolve, 700)),
  stall: () => timed(() => spin(Number(argument))),
  sleep: () =>
    timed(() => {
      sayBlocking();
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(argument));
    }),
  // One turn of many callbacks, whose deep calls wipe the trace of the last poll.
  timers: async () => {
    const deep = (/** @type {number} */ depth) => (depth ? deep(depth - 1) + 1 : 0);
    const deadlineMs = nowMs() + 800;
    const job = () => repeat(() => clearTimeout(setTimeout(deep, 1e4, deep(3000))), 3);
    await Promise.all(
      Array.from({ length: 300 }, async () => {
        await new Promise(setImmediate);
        if (nowMs() < deadlineMs) job();
      }),
    );
  },
  worker: () => once(new Worker(__filename), 'exit'),
  child: () => once(fork(__filename, ['brief-child']), 'exit'),
  exit: () => process.exit(Number(argument)),
  signal: () => process.kill(process.pid, argument),
};

if (!isMainThread || scenario === 'brief-child') setTimeout(spin, 1, 200);
else onGo(scenarios[scenario]);
