// Traces of known cost. `traced.js WAY SCENARIO`, where the way is "sdk" or "otel".
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

const sdk = require('../../../sdk');
const { onGo } = require('../../support/program');

const TRACE_COUNT = 100;
const LEASE_CHECK_MS = 100;
const HOARD_BYTES = 40 << 20;
const [way, scenario] = process.argv.slice(2);

/** As an application would set it up, with the SDK's one line. */
function startOpenTelemetry() {
  const { SpanStatusCode, trace } = require('@opentelemetry/api');
  const { HttpInstrumentation } = require('@opentelemetry/instrumentation-http');
  const { NodeTracerProvider } = require('@opentelemetry/sdk-trace-node');
  new NodeTracerProvider({ spanProcessors: [sdk.spanProcessor()] }).register();
  new HttpInstrumentation().enable();
  const tracer = trace.getTracer('traced');
  const span = (name, fn) =>
    tracer.startActiveSpan(name, async (active) => {
      try {
        return await fn();
      } catch (error) {
        active.setStatus({ code: SpanStatusCode.ERROR });
        throw error;
      } finally {
        active.end();
      }
    });
  return { span, trace: (_id, fn, name) => span(name, fn) };
}

const { span, trace } = way === 'otel' ? startOpenTelemetry() : sdk;
const http = require('node:http');

/**
 * The CPU time under each span's name. The kernel has two accounts of it, its own and the time not
 * spent in a run queue, and under a hypervisor they differ now and then.
 */
let costs = {};
let account = { name: 'none', cpuMs: 0, unqueuedMs: 0 };
let sink = 1;

// program.js opens it for each reading, which would itself be a notable part of a span.
const schedstat = fs.openSync('/proc/thread-self/schedstat');
const line = Buffer.alloc(64);

function readAccounts() {
  process.cpuUsage(); // Makes the kernel bring them up to date.
  const wallMs = performance.now();
  const text = line.toString('latin1', 0, fs.readSync(schedstat, line, 0, line.length, 0));
  const [cpuMs, queuedMs] = text.split(' ').map((ns) => ns / 1e6);
  return { cpuMs, unqueuedMs: wallMs - queuedMs };
}

function turnTo(name) {
  const before = account;
  account = { name, ...readAccounts() };
  const cost = (costs[before.name] ??= { leastMs: 0, mostMs: 0 });
  const both = [account.cpuMs - before.cpuMs, account.unqueuedMs - before.unqueuedMs];
  cost.leastMs += Math.min(...both);
  cost.mostMs += Math.max(...both);
  return before.name;
}

/** Computes for `ms`, and then calls `next`. Both are charged to `name`. */
function burn(name, ms, next) {
  const outer = turnTo(name);
  const untilMs = account.cpuMs + ms;
  while (readAccounts().cpuMs < untilMs) for (let i = 0; i < 100_000; i++) sink = (sink * 31 + i) | 0;
  const result = next?.();
  turnTo(outer);
  return result;
}

const pauses = [
  () => new Promise(setImmediate),
  () => new Promise((resolve) => setTimeout(resolve, 1)),
  () => fs.promises.stat(__filename),
  () => new Promise(process.nextTick),
];

async function step(name, ms, index) {
  await burn(name, ms / 2, pauses[index % pauses.length]);
  burn(name, ms / 2);
}

/** "outer N" with "inner N" in it, beside "side N". */
function work(index) {
  return Promise.all([
    span(`outer ${index}`, async () => {
      const inner = () => step(`inner ${index}`, 8 + (index % 5), index);
      await burn(`outer ${index}`, 0, () => span(`inner ${index}`, inner));
      await step(`outer ${index}`, 9, index + 1);
    }),
    span(`side ${index}`, () => step(`side ${index}`, 8 + (index % 2), index + 2)),
  ]);
}

/** So that compiling is no part of a measured span. */
async function warmUp() {
  for (let index = 0; index < pauses.length; index++) await work(index);
  costs = {};
  // Until the SDK will look for a lease again.
  await new Promise((resolve) => setTimeout(resolve, LEASE_CHECK_MS));
}

async function interleave(count = TRACE_COUNT) {
  const one = (_, index) => trace(`job-${index}`, () => work(index), `job ${index}`);
  await Promise.all(Array.from({ length: count }, one));
  return { costs };
}

function hoard() {
  const kept = [];
  for (let i = 0; i < HOARD_BYTES / 1024; i++) kept[i % 2000] = new Array(126).fill(i);
}

async function mixed() {
  const header = '00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01';
  await trace(header, async () => {
    span('lock', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40));
    span('child', () => execFileSync('true'));
    await span('GET /cart?token=hunter2', async () => burn('cart', 60));
    span('hoard', hoard);
    await span('refused', () => Promise.reject(new Error('no'))).catch(() => {});
    span('forgotten', () => new Promise(() => {}));
  });
  span('stray', () => {});
}

function serve() {
  const server = http.createServer(async (request, response) => {
    await work(Number(request.url.split('/')[2]));
    response.end();
  });
  server.listen(0, '127.0.0.1', () => onGo(() => ({ costs }), { port: server.address().port }));
}

function inWorker() {
  const worker = new Worker(__filename, { argv: [way, scenario] });
  const answer = () => new Promise((resolve) => worker.once('message', resolve));
  answer().then(() => onGo(() => (worker.postMessage('go'), answer())));
}

/** Whether async hooks are on: only then has a promise's job an id of its own. */
async function isHooked() {
  await trace(undefined, async () => {});
  await null;
  return { hooked: require('node:async_hooks').executionAsyncId() !== 0 };
}

const scenarios = {
  interleave: () => onGo(interleave),
  few: () => onGo(() => interleave(5)),
  mixed: () => onGo(mixed),
  hooks: () => {
    process.on('SIGUSR2', () => process.stdin.unref());
    onGo(isHooked);
  },
  serve,
  worker: inWorker,
};

warmUp().then(() => {
  if (isMainThread) return scenarios[scenario]();
  parentPort.on('message', async () => parentPort.postMessage(await interleave(5)));
  parentPort.postMessage('ready');
});
