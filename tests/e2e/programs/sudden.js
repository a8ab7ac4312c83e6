// `sudden.js idle|spin`: a healthy loop. Each "go" does the next of the faults in its arguments.
'use strict';

const { execFileSync } = require('node:child_process');
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises');

const { onGo, repeat, timed } = require('../../support/program');

const FAULT_MS = 900;
const NAP_MS = 2;
const NAPS = 400;
const DOZE_MS = 10;
const DOZES = 12;
const DOZE_RUNS = 8;
const SPIN_MS = 130;

const [manner, ...planned] = process.argv.slice(2);
const cell = new Int32Array(new SharedArrayBuffer(4));

const faults = {
  lock: () =>
    timed(function awaitLock() {
      Atomics.wait(cell, 0, 0, FAULT_MS); // lock
    }),
  child: () =>
    timed(function runChild() {
      execFileSync('sleep', [String(FAULT_MS / 1000)]); // child
    }),
  // Setting a timer moves libuv's clock, as a poll does.
  timers: () =>
    timed(function setTimers() {
      repeat(() => clearTimeout(setTimeout(() => {}, 1)), FAULT_MS);
    }),
  // A spinning loop polls between these without a trace in libuv.
  async dozes() {
    for (let run = 0; run < DOZE_RUNS; run++) {
      for (let doze = 0; doze < DOZES; doze++) {
        Atomics.wait(cell, 0, 0, DOZE_MS);
        await nextTurn();
      }
      await sleep(SPIN_MS);
    }
  },
  async naps() {
    for (let nap = 0; nap < NAPS; nap++) await timed(() => Atomics.wait(cell, 0, 0, NAP_MS), 1);
  },
};

function spin() {
  setImmediate(spin);
}

if (manner === 'spin') spin();
onGo(() => faults[planned.shift()]());
