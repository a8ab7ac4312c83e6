// Carries out one command a line, and answers with the command's name and its result. "state" tells
// all that a probe could leave behind. It ends by itself when its input does.
'use strict';

const { createHook } = require('node:async_hooks');
const cluster = require('node:cluster');
const { channel } = require('node:diagnostics_channel');
const dns = require('node:dns');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const inspector = require('node:inspector');
const net = require('node:net');
const readline = require('node:readline');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { types } = require('node:util');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

const { announce, nowMs, send } = require('../../support/program');

const CHANNELS = ['http.client.response.finish', 'undici:request:create', 'net.client.socket'];

const timers = new Set();
const noteTimer = (_id, type, _trigger, timer) => type === 'Timeout' && timers.add(timer);
createHook({ init: noteTimer }).enable();

const workers = [];
let signals = 0;
let requests = 0;

function state() {
  const hooked = [dns.lookup, dns.promises.lookup, net.Socket.prototype.connect];
  return {
    globals: Reflect.ownKeys(globalThis).map(String).join(),
    intervals: [...timers].filter((timer) => timer._repeat && !timer._destroyed).length,
    wrapped: [...hooked, http.Agent.prototype.addRequest].filter(types.isProxy).length,
    subscribed: CHANNELS.filter((name) => channel(name).hasSubscribers),
    listeners: ['exit', 'internalMessage', 'worker'].map((name) => process.listenerCount(name)),
    error: [Error.stackTraceLimit, Reflect.ownKeys(Error)],
    outputFlags: [1, 2].map((fd) => fs.readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8').match(/flags.*/)[0]),
    inspectorIsOpen: inspector.url() !== undefined,
    signals,
    requests,
  };
}

function crunch(durationMs) {
  const startMs = nowMs();
  let sum = 0;
  while (nowMs() < startMs + durationMs) for (let i = 0; i < 1e5; i++) sum += Math.sqrt(i);
  return { startMs, durationMs: nowMs() - startMs, sum };
}

/** From a timer, and answered from a later one: the stall has a turn to itself. */
function stall(durationMs) {
  return new Promise((resolve) => {
    setTimeout(() => setTimeout(resolve, 20, crunch(Number(durationMs))), 10);
  });
}

const commands = {
  state,
  stall,
  exit: () => process.exit(0),
  /** In a system call, until somebody writes to this named pipe. */
  block(pipe) {
    send('blocking');
    fs.readFileSync(pipe);
  },
  /** In JavaScript, until this file exists. After a poll, so that the next lists its events in the order they came. */
  async spin(file) {
    await nextTurn();
    await nextTurn();
    send('spinning');
    while (!fs.existsSync(file)) crunch(20);
  },
  /** Likewise in microtasks, so that the probe starts although the loop never polls. */
  async starve(file) {
    send('spinning');
    // Mostly in Node's own promise hooks, with no frame of this file on the stack.
    while (!fs.existsSync(file)) for (let i = 0; i < 1000; i++) await null;
  },
  /** In native code, for minutes. */
  hash() {
    send('hashing');
    require('node:crypto').pbkdf2Sync('', '', 2 ** 30, 64, 'sha512');
  },
  /** Stops a cluster worker once the primary has a signal to pass on, and gives its pid. */
  'delay-worker'() {
    const { pid } = cluster.workers[1].process;
    process.prependOnceListener('internalMessage', () => process.kill(pid, 'SIGSTOP'));
    return { worker: pid };
  },
  async worker() {
    workers[0].postMessage(300);
    return (await once(workers[0], 'message'))[0];
  },
  'start-workers': () => preparations.threads(),
  'close-inspector': () => inspector.close(),
  'end-worker': () => workers[0].postMessage(0) ?? once(workers[0], 'exit'),
};

const onSignal = () => signals++;

/** Named by the program's arguments. */
const preparations = {
  handler: () => process.on('SIGUSR1', onSignal),
  'former-handler': () => process.on('SIGUSR1', onSignal).off('SIGUSR1', onSignal),
  'worker-handler': () => cluster.isWorker && process.on('SIGUSR1', onSignal),
  title: () => (process.title = 'shop'),
  'debug-port': () => (process.debugPort = 8080),
  'exposed-workers': () => cluster.isWorker || cluster.setupPrimary({ execArgv: ['--inspect-port=0.0.0.0:0'] }),
  'once-exposed'() {
    inspector.open(9229, '0.0.0.0');
    inspector.close();
  },
  server() {
    const server = net.createServer(() => requests++).unref();
    return once(server.listen(8080), 'listening');
  },
  async threads() {
    while (workers.length < 2) {
      workers.push(new Worker(__filename));
      await once(workers.at(-1), 'message');
      workers.at(-1).unref();
    }
  },
  cluster: () => cluster.isWorker || Promise.all([1, 2].map(() => once(cluster.fork(), 'message'))),
};

async function main() {
  for (const name of process.argv.slice(2)) await preparations[name]();
  if (cluster.isWorker) {
    process.send('ready');
    return;
  }
  readline
    .createInterface({ input: process.stdin })
    .on('close', () => cluster.disconnect())
    .on('line', async (line) => {
      const [name, argument] = line.split(' ');
      send(name, await commands[name](argument));
    });
  setImmediate(() => announce({ state: state() }));
}

if (isMainThread) {
  main();
} else {
  parentPort.on('message', async (ms) => (ms ? parentPort.postMessage(await stall(ms)) : parentPort.close()));
  // A port that is polled outside the main loop, as the inspector's is.
  net
    .createServer()
    .unref()
    .listen(0, '127.0.0.1', () => parentPort.postMessage('ready'));
}
