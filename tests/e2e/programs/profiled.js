// Does the work that each line of its input names, for the tests of the cdp engine.
'use strict';

const { execSync } = require('node:child_process');
const { once } = require('node:events');
const readline = require('node:readline');
const { Worker } = require('node:worker_threads');
const { gzipSync } = require('node:zlib');

const { announce, nowMs, repeat, send } = require('../../support/program');

const STALL_MS = 300;
const SHORT_TURN_MS = 1;
const NOTABLE_TURN_MS = 15;
const catalog = JSON.stringify(Array.from({ length: 20_000 }, (_, id) => ({ id })));

function hashSync() {
  let seed = 1;
  for (let i = 0; i < 50_000; i++) seed = (seed * 48271) % 2147483647;
  return seed;
}

function loadCatalog() {
  return JSON.parse(catalog); // json
}

function packCatalog() {
  return gzipSync(catalog); // zlib
}

function checkName() {
  return /^(a+)+$/.test('aaaaaaaaaaaaaaaaaab'); // regex
}

function askWorker() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STALL_MS); // wait
}

function runTool() {
  const command = `sleep ${STALL_MS / 1000}`;
  execSync(command); // child
}

/** Waits in a builtin that the line does not name, while another thread keeps the process busy. */
async function waitBesideWorker() {
  const doze = Atomics.wait.bind(Atomics, new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  const worker = new Worker('for (;;);', { eval: true });
  await once(worker, 'online');
  const span = measured(() => doze(STALL_MS));
  await worker.terminate();
  return span;
}

function measured(work) {
  const startMs = nowMs();
  work();
  return { startMs, durationMs: nowMs() - startMs };
}

/** Never sleeps. Gives the turns that other load on the machine made long. */
async function saturate() {
  const spans = [];
  for (let startMs = nowMs(), deadlineMs = startMs + 1200; startMs < deadlineMs; ) {
    await new Promise(setImmediate);
    repeat(hashSync, SHORT_TURN_MS);
    const durationMs = nowMs() - startMs;
    if (durationMs > NOTABLE_TURN_MS) spans.push({ startMs, durationMs });
    startMs += durationMs;
  }
  return spans;
}

const commands = {
  hog: () => measured(() => repeat(hashSync, STALL_MS)),
  json: () => measured(() => repeat(loadCatalog, STALL_MS)),
  regex: () => measured(() => repeat(checkName, STALL_MS)),
  wait: () => measured(askWorker),
  zlib: () => measured(() => repeat(packCatalog, STALL_MS)),
  child: () => measured(runTool),
  disguised: waitBesideWorker,
  saturate: async () => ({ startMs: nowMs(), spans: await saturate(), endMs: nowMs() }),
  hang: () => repeat(hashSync, Infinity),
  die() {
    repeat(hashSync, STALL_MS);
    process.exit(0);
  },
  linger() {
    repeat(hashSync, STALL_MS);
    send('stalled');
    repeat(hashSync, Infinity);
  },
  close: () => require('node:inspector').close(),
  listeners: () => ({ count: process.listenerCount('exit') }),
};

readline.createInterface({ input: process.stdin }).on('line', (name) => {
  // The pauses give the work a turn to itself.
  setTimeout(async () => setTimeout(send, 20, name, await commands[name]()), 20);
});
setImmediate(announce, commands.listeners());
