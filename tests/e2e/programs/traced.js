// Traces of known cost. `traced.js WAY SCENARIO`, where the way is "sdk" or "otel".
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

const sdk = require('../../../sdk');
const { onGo } = require('../../support/program');

const TRACE_COUNT = 100;
const LEASE_CHECK_MS = 100;
const GAP_MS = 0.2;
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
 * The CPU time under each span's name, by two accounts: the time in which the program saw the clock
 * move on without a gap, and the time that the kernel did not count as waiting for a CPU. They
 * differ by what a hypervisor took, and by a preemption that the scheduler dated early.
 */
let costs = {};

// Opening it for each reading would itself be a notable part of a span.
const schedstat = fs.openSync('/proc/thread-self/schedstat');
const line = Buffer.alloc(64);
let account = { name: 'none', unqueuedMs: 0, seenMs: 0 };

function turnTo(name) {
  const before = account;
  const text = line.toString('latin1', 0, fs.readSync(schedstat, line, 0, line.length, 0));
  account = { name, unqueuedMs: performance.now() - text.split(' ')[1] / 1e6, seenMs: 0 };
  const cost = (costs[before.name] ??= { leastMs: 0, mostMs: 0 });
  cost.leastMs += before.seenMs;
  cost.mostMs += Math.max(before.seenMs, account.unqueuedMs - before.unqueuedMs);
  return before.name;
}

/** Computes for `ms`, and then calls `next`. Both are charged to `name`. */
function burn(name, ms, next) {
  const outer = turnTo(name);
  for (let lastMs = performance.now(), nowMs; account.seenMs < ms; lastMs = nowMs) {
    for (let i = 0; i < 2000; i++) line[63] += i;
    nowMs = performance.now();
    if (nowMs - lastMs < GAP_MS) account.seenMs += nowMs - lastMs;
  }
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
