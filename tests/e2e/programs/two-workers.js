// A service with two workers. On "go", one of them blocks for good, and the main loop for a while.
'use strict';

const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');
const fs = require('node:fs');
const { once } = require('node:events');

const { onGo, timed } = require('../../support/program');

const sleeper = new Int32Array(new SharedArrayBuffer(4));

function awaitLock() {
  Atomics.wait(sleeper, 0, 0);
}

// A terminal would obey this name.
const { '\x1b]2;owned\x07注文': holdLoop } = {
  '\x1b]2;owned\x07注文'() {
    Atomics.wait(sleeper, 0, 0, 1000);
  },
};

async function main() {
  const workers = [false, true].map((blocks) => new Worker(__filename, { workerData: blocks }));
  const [[idle], [blocked]] = await Promise.all(workers.map((worker) => once(worker, 'message')));
  onGo(
    () => {
      workers[1].postMessage('go');
      return timed(holdLoop);
    },
    { blocked, idle },
  );
}

if (isMainThread) {
  main();
} else {
  parentPort.on('message', () => workerData && awaitLock());
  setImmediate(() => parentPort.postMessage(Number(fs.readlinkSync('/proc/thread-self').split('/').at(-1))));
}
