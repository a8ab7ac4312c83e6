// Leaks in the way that its first argument names, from "go" on. A second "go" fills the heap.
'use strict';

const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker, isMainThread, workerData } = require('node:worker_threads');

const { onGo, repeat, send } = require('../../support/program');

const MB = 2 ** 20;
const sessions = new Map();
const uploads = [];
let lastPage;

class Session {
  constructor(id) {
    this.id = id;
    this.history = new Array(240).fill(id);
  }
}

let pacedAt;

/** How many are due since the last call, so that a busy machine does not slow the leak. */
function due(perSecond) {
  const now = performance.now();
  const count = Math.ceil(((now - (pacedAt ?? now)) / 1000) * perSecond);
  pacedAt = now;
  return count;
}

function remember(count) {
  for (let i = 0; i < count; i++) sessions.set(sessions.size, new Session(i));
}

function renderPage() {
  for (let row = 0; row < 8000; row++) lastPage = new Array(100).fill(row);
  return lastPage;
}

function keepUpload() {
  uploads.push(Buffer.alloc(due(25 * MB), 1));
}

async function nextBatch() {
  await sleep(50);
  return Array.from({ length: due(200_000) }, (_, i) => ({ id: i, at: Date.now(), tags: [i] }));
}

async function pump() {
  const shutdown = new Promise((resolve) => process.once('SIGHUP', resolve));
  while (Array.isArray(await Promise.race([nextBatch(), shutdown])));
}

/** Takes time, and allocates nothing. */
function checksum() {
  let sum = 0;
  for (let i = 0; i < 1e6; i++) sum = (sum + i * i) | 0;
  return sum;
}

const recent = new Array(40);
let served = 0;

function buildRows() {
  let rows = null;
  for (let id = 0; id < 40_000; id++) rows = { id, previous: rows };
  recent[served++ % recent.length] = rows;
}

function slowPeer() {
  const peer = net.createServer({ pauseOnConnect: true }, (socket) => uploads.push(socket));
  peer.listen(0, '127.0.0.1', () => {
    const socket = net.connect(peer.address().port, '127.0.0.1');
    setInterval(() => socket.write(Buffer.alloc(due(25 * MB), 1)), 40);
    send('peer', { port: peer.address().port });
  });
}

function inWorker() {
  const resourceLimits = { maxOldGenerationSizeMb: 48, maxYoungGenerationSizeMb: 4 };
  const worker = new Worker(__filename, { workerData: 'quickly', resourceLimits });
  worker.on('error', ({ code }) => send('stopped', { code }));
}

/** Leaves the heap over 80% full and just collected, as one that V8 gives up on is. */
function fillThen(action) {
  remember(27_000);
  global.gc();
  setTimeout(action, 600);
}

const scenarios = {
  race: pump,
  sessions: () => setInterval(() => (remember(due(8000)), renderPage()), 50),
  quickly: () => setInterval(remember, 20, 400),
  buffers: () => setInterval(keepUpload, 40),
  // For a share of the time, so that a fast machine collects as much as a slow one.
  churn: () => setInterval(() => (repeat(buildRows, 14), checksum()), 25),
  'slow-peer': slowPeer,
  worker: inWorker,
  abort: () => fillThen(process.abort),
  kill: () => fillThen(() => process.kill(process.pid, 'SIGKILL')),
};

let start = scenarios[isMainThread ? process.argv[2] : workerData];

function startThenFill() {
  start();
  start = () => setInterval(remember, 1, 4000);
}

if (isMainThread) onGo(startThenFill);
else start();
