// A service whose requests hang in several ways, with one of each thing that keeps a loop alive.
// With the argument "old", full collections have run before it is ready.
'use strict';

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

const { announce } = require('../../../support/program');

const HOUR_MS = 3_600_000;
const ORDER_COUNT = 55;
const POOL_THREAD_COUNT = 4;
const [age, fifo] = process.argv.slice(2);

const waiters = [];
const lock = { take: () => new Promise((resolve) => waiters.push(resolve)) };
const warmedUp = lock.take();

async function findOrder(id) {
  const held = await lock.take('hunter2-secret', id); // findOrder
  return held;
}

async function findBoth() {
  await Promise.all([lock.take(), lock.take(), lock.take()]); // findBoth
}

async function awaitWarmUp() {
  await warmedUp; // awaitWarmUp
}

async function forget() {
  await new Promise(() => {}); // forget
}

async function abandoned() {
  await new Promise(() => {});
}

async function finished() {
  await null;
}

async function backOff() {
  await sleep(HOUR_MS); // backOff
}

async function handle(request, response) {
  const route = { orders: findOrder, both: findBoth, cold: awaitWarmUp, lost: forget };
  response.end(await route[request.url.split('/')[1]](request.url)); // handle
}

const refresh = () => {}; // refresh
const listen = async (server) => (await once(server.listen(0, '127.0.0.1'), 'listening')) && server;

/** On a Unix socket, through a pool of one. */
async function openEventStream() {
  const socketPath = `${fifo}.sock`;
  await once(http.createServer((_request, response) => response.write(':')).listen(socketPath), 'listening');
  await once(http.get({ socketPath, path: '/events', agent: new http.Agent({ maxSockets: 1 }) }), 'response');
}

async function main() {
  const server = await listen(http.createServer(handle));
  const deaf = await listen(net.createServer({ pauseOnConnect: true }).unref());
  const { port } = server.address();
  const child = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });
  const writer = net.connect(deaf.address().port, '127.0.0.1');
  const worker = new Worker(__filename);
  await Promise.all([once(writer, 'connect'), once(worker, 'message')]);
  for (let i = 0; i < 32; i++) writer.write(Buffer.alloc(2 ** 20));
  await openEventStream();
  const timerStartMs = Date.now();
  setInterval(refresh, HOUR_MS);
  setInterval(() => {}, HOUR_MS + 1).unref();
  for (let i = 0; i < POOL_THREAD_COUNT + 2; i++) fs.open(fifo, 'r', () => {});
  globalThis.gc();
  backOff();

  const paths = Array.from({ length: ORDER_COUNT }, (_, id) => `/orders/${id + 1}`);
  let leftCount = paths.push('/both', '/both', '/cold', '/cold', '/cold');
  const allCame = new Promise((resolve) => server.on('request', () => --leftCount || resolve()));
  const ask = (path) => net.connect(port, '127.0.0.1').unref().write(`GET ${path} HTTP/1.1\r\nHost: a\r\n\r\n`);
  paths.forEach(ask);
  await allCame;
  if (age === 'old') for (let i = 0; i < 2; i++) globalThis.gc();
  else globalThis.gc({ type: 'minor' });

  // Any collection may free these, so they come last.
  ask('/lost');
  await once(server, 'request');
  for (let i = 0; i < 9; i++) await Promise.race([abandoned(), finished()]);
  setImmediate(announce, { port, deafPort: deaf.address().port, childPid: child.pid, timerStartMs });
}

async function takeJob() {
  await once(parentPort, 'message'); // takeJob
}

if (isMainThread) {
  main();
} else {
  takeJob();
  parentPort.postMessage('started');
}
