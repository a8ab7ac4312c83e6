// Stalls once in each shape of await-shapes.js that is named in its arguments, by computing or by
// waiting for a child process. With "worker" first, a worker thread does so.
'use strict';

const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');

const { cpuMs, nowMs, onGo } = require('../../support/program');
const { asyncCallers, shapes } = require('../../unit/programs/await-shapes');

const STALL_MS = 70;

let kept;

/** By its time on a CPU, so that the stall is the code's on a busy machine too. */
function compute() {
  for (const endMs = cpuMs() + STALL_MS; cpuMs() < endMs; ) {
    let sum = 0;
    for (let i = 0; i < 200_000; i++) sum = (sum + i) % 7;
    kept = Array.from({ length: 1000 }, () => ({ sum, was: !kept }));
  }
}

const wait = () => execFileSync('sleep', [String(STALL_MS / 1000)]);

async function stallIn(names) {
  const stalls = [];
  for (const [index, name] of names.entries()) {
    await new Promise((resolve) => setTimeout(resolve, 5));
    await shapes[name](() => {
      const callers = asyncCallers();
      const startMs = nowMs();
      (index % 3 === 2 ? wait : compute)();
      stalls.push({ name, callers, startMs, durationMs: nowMs() - startMs });
    });
  }
  return { stalls };
}

const names = process.argv.slice(2);
if (!isMainThread) {
  parentPort.on('message', () => stallIn(workerData).then((result) => parentPort.postMessage(result)));
  parentPort.postMessage('ready');
} else if (names[0] === 'worker') {
  const worker = new Worker(__filename, { workerData: names.slice(1) });
  const ask = () => {
    worker.postMessage('go');
    return once(worker, 'message').then(([result]) => result);
  };
  worker.once('message', () => onGo(ask));
} else {
  onGo(() => stallIn(names));
}
