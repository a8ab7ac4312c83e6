// Worker threads. Two start with the program, and each "go" has both stall, each in its own way.
// With the argument "late", each "go" starts a worker that never yields, or ends the last one.
'use strict';

const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');

const { onGo } = require('../../support/program');
const { faults } = require('./orders');

// The default, a large stack and a small one.
const STACK_SIZES_MB = { 'cpu-hog': 4, 'json-heavy': 64, 'infinite-loop': 1 };

function searchForever() {
  for (let guess = 1; guess > 0;) guess = ((guess * 31) % 65_521) + 1; // guilty
}

function work() {
  parentPort.postMessage(Number(path.basename(fs.readlinkSync('/proc/thread-self'))));
  if (workerData === 'infinite-loop') searchForever();
  parentPort.on('message', async () => parentPort.postMessage(await faults[workerData]()));
}

async function start(cause) {
  const resourceLimits = { stackSizeMb: STACK_SIZES_MB[cause] };
  const worker = new Worker(__filename, { workerData: cause, resourceLimits });
  const [tid] = await once(worker, 'message');
  return { worker, tid, cause };
}

async function serveWithPool() {
  const pool = await Promise.all(Object.keys(faults).map(start));
  onGo(async () => {
    const workers = [];
    for (const { worker, tid, cause } of pool) {
      worker.postMessage('go');
      workers.push({ tid, cause, span: (await once(worker, 'message'))[0] });
    }
    return { workers };
  });
}

function startAndEndWorkers() {
  let running;
  onGo(async () => {
    await running?.worker.terminate();
    running = running ? undefined : await start('infinite-loop');
    return { tid: running?.tid };
  });
}

if (!isMainThread) work();
else if (process.argv[2] === 'late') startAndEndWorkers();
else serveWithPool();
