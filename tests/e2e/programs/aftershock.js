// A disturbance at irregular times, and time lost by the main loop: either just after each one, or
// as often but at times of its own. Needs --expose-gc.
//
//   aftershock.js gc|worker coupled|independent DIRECTORY [SEED]
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

const { onGo, repeat } = require('../../support/program');

const [disturber, relation, directory, seed = 1] = process.argv.slice(2);

const MB = 2 ** 20;
const PAGE_BYTES = 4096;
const ROUNDS = 24;
const LOSS_MS = 25;

/** Gaps from `meanMs` / 3 to 5 / 3 of it, the same for the same `state`. */
function gaps(state, meanMs) {
  const next = () => (state = (state * 48271) % 0x7fffffff) / 0x7fffffff;
  return Array.from({ length: 4 + ROUNDS }, () => (meanMs * (1 + 4 * next())) / 3).slice(4);
}

function writer(name, bytes) {
  const fd = fs.openSync(path.join(directory, name), 'w');
  const block = Buffer.alloc(bytes, 1);
  return () => {
    fs.writeSync(fd, block, 0, bytes, 0);
    fs.fdatasyncSync(fd);
  };
}

function countsWrites() {
  writer('probe', PAGE_BYTES)();
  return /^write_bytes: [1-9]/m.test(fs.readFileSync('/proc/self/io', 'latin1'));
}

function collectThenFault() {
  // Shrinking gives its pages back without the collection that a new buffer would bring on.
  const cache = new ArrayBuffer(0, { maxByteLength: 8 * MB });
  const bytes = new Uint8Array(cache);
  const refill = () => {
    cache.resize(cache.maxByteLength);
    for (let at = 0; at < bytes.length; at += PAGE_BYTES) bytes[at] = 1;
    cache.resize(0);
  };
  const flush = writer('journal', PAGE_BYTES);
  const lose = () => [refill, flush].forEach((work) => repeat(work, LOSS_MS));
  return { meanGapMs: 250, disturb: () => globalThis.gc(), lose };
}

function writeThenWait() {
  const worker = new Worker(__filename, { argv: process.argv.slice(2) });
  const lock = new Int32Array(new SharedArrayBuffer(4));
  const lose = () => Atomics.wait(lock, 0, 0, 2 * LOSS_MS);
  const facts = {};
  worker.once('message', (tid) => (facts.workerTid = tid));
  return { meanGapMs: 450, disturb: () => worker.postMessage('write'), lose, facts };
}

async function atTimes(gapsMs, work) {
  for (const gapMs of gapsMs) {
    await sleep(gapMs);
    work();
  }
}

function serve({ meanGapMs, disturb, lose, facts }) {
  const [first, second] = [1, 2].map((stream) => gaps(seed * 7919 + stream * 104729, meanGapMs));
  onGo(async () => {
    if (relation === 'coupled') await atTimes(first, () => [disturb(), lose()]);
    else await Promise.all([atTimes(first, disturb), atTimes(second, lose)]);
    return { rounds: ROUNDS, ...facts };
  }, { countsWrites: countsWrites() });
}

if (isMainThread) {
  serve(disturber === 'gc' ? collectThenFault() : writeThenWait());
} else {
  parentPort.postMessage(Number(path.basename(fs.readlinkSync('/proc/thread-self'))));
  parentPort.on('message', writer('export', MB));
}
