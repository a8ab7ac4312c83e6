// A server whose every request computes for a few milliseconds, and that answers SIGUSR2. It listens
// on the socket file that its argument names, which can be reached from any network namespace.
// Other paths than / do something extreme, and answer with the span of it.
'use strict';

const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { Worker } = require('node:worker_threads');

const { nowMs, onGo, repeat, send } = require('../../support/program');

const REQUEST_MS = 3;
const socketPath = process.argv[2];

function priceOrder() {
  let value = 1;
  for (let i = 0; i < 5000; i++) value = Math.sqrt(value + i); // guilty
  return value;
}

function descend(depth, durationMs) {
  return depth ? descend(depth - 1, durationMs) + 1 : repeat(priceOrder, durationMs);
}

function runRules(count) {
  for (let id = 0; id < count; id++) eval(`(function rule${id}(n) { return n + ${id}; })`)(1);
}

async function startWorkers(count) {
  const code = `const { parentPort } = require('node:worker_threads');
    parentPort.on('message', () => {}).postMessage('ready');`;
  const workers = Array.from({ length: count }, () => new Worker(code, { eval: true }));
  await Promise.all(workers.map((worker) => once(worker, 'message')));
}

async function churnWorkers(count) {
  for (let i = 0; i < count; i++) await once(new Worker('', { eval: true }), 'exit');
}

const routes = {
  '': () => repeat(priceOrder, REQUEST_MS),
  stall: (durationMs) => repeat(priceOrder, durationMs),
  deep: descend,
  evals: runRules,
  workers: startWorkers,
  churn: churnWorkers,
  exit: () => setImmediate(() => process.exit(7)),
  exec: () => setImmediate(() => process.execve(process.execPath, process.argv, process.env)),
};

const server = http.createServer(async function serve(request, response) {
  const [, name, ...numbers] = request.url.split('/');
  const startMs = nowMs();
  await routes[name](...numbers.map(Number));
  response.end(JSON.stringify({ startMs, durationMs: nowMs() - startMs }));
});

process.on('SIGUSR2', () => send('signalled'));
// Or a long stall would time out the connections that wait behind it.
server.keepAliveTimeout = 0;
fs.rmSync(socketPath, { force: true });
server.listen(socketPath, () => onGo(() => {}));
