// Wrong settings, and tools that were left on.
'use strict';

const { AsyncLocalStorage, createHook } = require('node:async_hooks');
const fs = require('node:fs');
const inspector = require('node:inspector');
const os = require('node:os');
const path = require('node:path');

const { times } = require('../data');
const { scenario } = require('../shorthand');
const { load } = require('../load');

const priceOf = async (item) => item * 2;

async function sumPrices(count = 1000) {
  let total = 0;
  for (let item = 0; item < count; item++) total += await priceOf(item);
  return total;
}

/** The same work with and without something that `turnOn` and `turnOff` switch. */
const switched = (turnOn, turnOff, work = sumPrices) => ({
  async fault() {
    turnOn();
    await work();
    turnOff();
  },
  fix: work,
});

/** Gives a function from a compiled file with a source map, which returns an error's stack. */
function compiledStackTaker() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-mapped-'));
  const source = 'module.exports = (depth: number): string => depth ? module.exports(depth - 1) : new Error().stack;';
  const { code } = require('esbuild').transformSync(source, { loader: 'ts', sourcemap: 'inline', sourcefile: 'a.ts' });
  fs.writeFileSync(`${folder}/a.js`, code);
  const takeStack = require(`${folder}/a.js`);
  return { fault: () => takeStack(10), close: () => fs.rmSync(folder, { recursive: true }) };
}

const atDepth = (depth, work) => (depth ? atDepth(depth - 1, work) : work());
const changesProcess = { alone: true, culprit: false };

module.exports = {
  'development-build': scenario('React rendering without `NODE_ENV`', '`NODE_ENV=production`', () => {
    const { createElement } = load('react');
    const { renderToString } = load('react-dom/server');
    const Row = ({ id }) => createElement('li', null, createElement('a', { href: `/${id}` }, 'item'));
    const Page = () => createElement('ul', null, times(300, (id) => createElement(Row, { key: id, id })));
    return { fault: () => renderToString(createElement(Page)) };
  }, { ...changesProcess, env: { NODE_ENV: '' }, fixEnv: { NODE_ENV: 'production' } }),
  'source-mapped-stacks': scenario('`error.stack` under `--enable-source-maps`', 'Drop the flag', compiledStackTaker, {
    ...changesProcess,
    flags: ['--enable-source-maps'],
    fixFlags: [],
  }),
  'source-map-support': scenario('`error.stack` under source-map-support', 'Do not install it', () => {
    const parts = compiledStackTaker();
    if (process.env.MAPS === 'yes') load('source-map-support').install();
    return parts;
  }, { ...changesProcess, env: { MAPS: 'yes' }, fixEnv: { MAPS: 'no' } }),
  'long-stack-traces': scenario('An async hook that takes a stack', 'Remove it', () => {
    const hook = createHook({ init: (id, type, trigger, resource) => (resource.origin = new Error()) });
    return switched(() => hook.enable(), () => hook.disable());
  }, changesProcess),
  'async-local-storages': scenario('An `AsyncLocalStorage` for each session', 'Share one', () => {
    const storages = times(300, () => new AsyncLocalStorage());
    const enter = (some) => () => some.forEach((storage) => storage.enterWith({}));
    const leave = () => storages.forEach((storage) => storage.disable());
    const shared = switched(enter(storages.slice(0, 1)), () => storages[0].disable(), () => sumPrices(200)).fault;
    return { fault: switched(enter(storages), leave, () => sumPrices(200)).fault, fix: shared, ordinary: shared };
  }, { ...changesProcess, maxNode: 22 }),
  'async-hooks': scenario('Context kept by async hooks, as cls-hooked does', 'Remove them', () => {
    const contexts = new Map();
    const hook = createHook({
      init: (id, type, trigger) => contexts.set(id, contexts.get(trigger)),
      after: (id) => contexts.delete(id),
    });
    return { ...switched(() => hook.enable(), () => (hook.disable(), contexts.clear())), ordinary: sumPrices };
  }, changesProcess),
  'apm-agent': scenario('An OpenTelemetry span for each item', 'Sample 1%', () => {
    const { NodeTracerProvider, TraceIdRatioBasedSampler } = require('@opentelemetry/sdk-trace-node');
    const attributes = Object.fromEntries(times(20, (index) => [`field.${index}`, 'value']));
    const tracer = (ratio) => new NodeTracerProvider({ sampler: new TraceIdRatioBasedSampler(ratio) }).getTracer('shop');
    const [all, few] = [tracer(1), tracer(0.01)];
    return {
      fault: () => all.startSpan('item').setAttributes(attributes).end(), // guilty
      fix: () => few.startSpan('item').setAttributes(attributes).end(),
    };
  }),
  'debugger-attached': scenario('An inspector session that tracks async stacks', 'Close it', () => {
    const session = new inspector.Session();
    session.connect();
    session.post('Debugger.enable');
    const track = (maxDepth) => () => session.post('Debugger.setAsyncCallStackDepth', { maxDepth });
    return switched(track(32), track(0), () => sumPrices(3000));
  }, changesProcess),
  'forced-gc': scenario('`gc()` after each job', 'Remove it', () => {
    const job = () => times(1000, (id) => ({ id }));
    return {
      fault: () => (job(), global.gc()), // guilty
      fix: job,
    };
  }, { flags: ['--expose-gc'] }),
  'stack-formatting': scenario('`new Error().stack` for each log line', 'Only on failure', () => {
    const log = (line, withStack) => `${line} ${withStack ? new Error().stack : ''}`; // guilty
    return { fault: () => atDepth(10, () => log('ok', true)), fix: () => atDepth(10, () => log('ok', false)) };
  }),
  'stack-capture': scenario('An Error made ahead, with `stackTraceLimit` raised', 'Only on failure', () => {
    function call(prepares) {
      const limit = Error.stackTraceLimit;
      Error.stackTraceLimit = Infinity;
      const failure = atDepth(30, () => prepares && new Error('timed out')); // guilty
      Error.stackTraceLimit = limit;
      return failure;
    }
    return { fault: () => call(true), fix: () => call(false) };
  }),
};
