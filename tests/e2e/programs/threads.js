// Keeps threads busy, or stuck, in the way that its argument names. Says "ready" once they are.
'use strict';

const { execFileSync } = require('node:child_process');
const crypto = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const vm = require('node:vm');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');

const { announce } = require('../../support/program');

const CONTENDER_COUNT = 3;
const CROWD_COUNT = 8;
const TASK_ROUNDS = 2_000_000;
const KEPT_OBJECT_COUNT = 60_000;

let sink = 0;

function mix(rounds) {
  for (let round = 0; round < rounds; round++) sink = Math.imul(sink ^ round, 31) >> 1; // mix
}

function spin(onEntry) {
  onEntry();
  for (;;) sink = (sink + 1) | 0; // spin
}

function inShortTurns(work) {
  work();
  setImmediate(inShortTurns, work);
}

const kept = [];
let slot = 0;

function churn() {
  for (let i = 0; i < 5000; i++) kept[slot++ % KEPT_OBJECT_COUNT] = { list: [i, {}] }; // churn
}

function validate(value) {
  throw new RangeError(`${value} is out of range`); // validate
}

function validateMany() {
  for (let value = 0; value < 500; value++) {
    try {
      validate(value);
    } catch {
      sink++;
    }
  }
}

function acquire(lock) {
  while (Atomics.compareExchange(lock, 0, 0, 1)) Atomics.wait(lock, 0, 1); // acquire
}

function release(lock) {
  Atomics.store(lock, 0, 0);
  Atomics.notify(lock, 0); // release
}

function contend(lock) {
  for (;;) {
    acquire(lock);
    mix(300_000);
    release(lock);
  }
}

/** A pool's worker. One word says that a task waits, and the other that it is not yet done. */
function takeTasks(queue) {
  for (;;) {
    Atomics.wait(queue, 0, 0);
    if (!Atomics.exchange(queue, 0, 0)) continue;
    mix(TASK_ROUNDS);
    Atomics.store(queue, 1, 0);
  }
}

function readInput() {
  announce();
  fs.readSync(0, Buffer.alloc(1)); // readInput
}

function waitForChild() {
  execFileSync('sh', ['-c', 'echo ready; read line'], { stdio: 'inherit' }); // waitForChild
}

const sayStarted = () => parentPort.postMessage('started');

const workerJobs = {
  spin: () => spin(sayStarted),
  contend() {
    sayStarted();
    contend(workerData.lock);
  },
  takeTasks() {
    sayStarted();
    takeTasks(workerData.lock);
  },
  compute() {
    sayStarted();
    inShortTurns(() => mix(100_000));
  },
  park() {
    sayStarted();
    Atomics.wait(workerData.lock, 0, 0);
  },
};

const words = new Int32Array(new SharedArrayBuffer(8));

/** Resolves once all have started. */
function startWorkers(job, count, name) {
  const options = { name, workerData: { job, lock: words } };
  const start = () => once(new Worker(__filename, options), 'message');
  return Promise.all(Array.from({ length: count }, start));
}

function keepHashing() {
  crypto.pbkdf2('password', 'salt', 200_000, 32, 'sha512', keepHashing);
}

/** What each does before "ready". Those that never return say it themselves. */
const modes = {
  async idle() {
    await Promise.all([fs.promises.stat(__filename), startWorkers('park', 2, 'libuv-worker')]);
  },
  'real-load': () => inShortTurns(() => mix(1_000_000)),
  gc() {
    while (slot < KEPT_OBJECT_COUNT) churn();
    inShortTurns(churn);
  },
  exceptions: () => inShortTurns(validateMany),
  'infinite-loop': () => spin(announce),
  async 'lock-contention'() {
    await startWorkers('contend', CONTENDER_COUNT);
    // As in a server, the main thread is awake too, so it might be feeding a pool.
    setInterval(() => {}, 5);
  },
  async 'own-pool'() {
    await startWorkers('takeTasks', CONTENDER_COUNT);
    setInterval(() => {
      if (Atomics.exchange(words, 1, 1)) return;
      Atomics.store(words, 0, 1);
      Atomics.notify(words, 0, 1);
    }, 1);
  },
  'too-many-threads': () => startWorkers('compute', CROWD_COUNT),
  'stuck-worker': () => startWorkers('spin', 1),
  pool: keepHashing,
  read: readInput,
  child: waitForChild,
  markup() {
    const name = '</span><img src=x onerror=alert(1)>\u001b[2J';
    process.title = '<script>alert(1)</script>';
    const named = vm.runInThisContext(`({ ${JSON.stringify(name)}(work) { work(); } })`, name);
    named[name](() => spin(announce));
  },
};

if (isMainThread) {
  setTimeout(async () => {
    await modes[process.argv[2]]();
    process.stdin.on('end', () => process.exit()).resume();
    setTimeout(announce);
  });
} else {
  workerJobs[workerData.job]();
}
