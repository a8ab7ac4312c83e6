// Starts the programs of workloads/, with their load.
'use strict';

const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { Child, withTarget } = require('../support');
const { onTargetCore } = require('./cores');

// Long enough for V8 to finish optimising.
const WARM_UP_MS = 3000;
const HAND_OVER_MS = 15;
// Ends the load even if the benchmark is killed.
const LOAD_LIMIT_S = 3600;

const workloads = {
  express: { title: 'Express JSON service, 32 connections', file: 'express.js', connections: 32 },
  http: { title: 'Bare `http`, 32 connections', file: 'http.js', connections: 32 },
  'http-single': { title: 'Bare `http`, 1 connection', file: 'http.js', connections: 1 },
  spin: { title: '`setImmediate` spin', file: 'spin.js' },
};

/** Sends a command of workloads/counter.js, and gives its answer. */
function ask(target, command) {
  target.send(command);
  return target.message(command);
}

function withProgram(file, options, use) {
  const script = path.join(__dirname, 'workloads', file);
  return withTarget(script, { wrapper: onTargetCore, ...options }, use);
}

function startLoad(port, connections) {
  const url = `http://127.0.0.1:${port}/orders?page=3`;
  const wrk = ['wrk', '--threads', 1, '--connections', connections, '--duration', LOAD_LIMIT_S, url];
  return new Child(['setpriv', '--pdeathsig', 'KILL', ...wrk]);
}

/** Gives `use` a warm target that is saturated, but only within its `working(action)`. */
function withPausedTarget({ file, connections, args, flags, env }, version, use) {
  return withProgram(file, { version, args, flags, env }, async (target) => {
    const load = connections && startLoad(target.ready.port, connections);
    const setWorking = (on) =>
      load ? load.process.kill(on ? 'SIGCONT' : 'SIGSTOP') : ask(target, on ? 'resume' : 'pause');
    target.working = async (action) => {
      await setWorking(true);
      // The other twin is still answering the requests that it had.
      await sleep(HAND_OVER_MS);
      const result = await action();
      await setWorking(false);
      return result;
    };
    try {
      await target.working(() => sleep(WARM_UP_MS));
      if ((await ask(target, 'mark')).count === 0) throw (load ?? target).failure('did no work');
      return await use(target);
    } finally {
      await load?.kill();
    }
  });
}

/** Gives `use` a warm target that is kept saturated throughout. */
function withBusyTarget(workload, version, use) {
  return withPausedTarget(workload, version, (target) => target.working(() => use(target)));
}

/** Gives `use` two targets, each from `withOne(use)`. */
function withTwins(withOne, use) {
  return withOne((first) => withOne((second) => use([first, second])));
}

/** Gives `use` a target that sleeps until it is asked to "stall". */
function withIdleTarget(heapMb, version, use) {
  const flags = ['--max-old-space-size=4096', '--max-semi-space-size=64'];
  return withProgram('stall.js', { version, flags, args: [heapMb] }, (target) =>
    use(Object.assign(target, { working: (action) => action() })),
  );
}

/**
 * Work a second by the target's own count and clock. Under a tool that never makes it wait, the
 * clock is its CPU time, which leaves out what the hypervisor takes.
 */
async function measureThroughput(target, windowMs, { neverStops }) {
  const start = await ask(target, 'mark');
  await sleep(windowMs);
  const end = await ask(target, 'mark');
  const rateBy = (clock) => ((end.count - start.count) * 1000) / (end[clock] - start[clock]);
  return { value: rateBy(neverStops ? 'cpuMs' : 'nowMs'), rate: rateBy('nowMs') };
}

module.exports = {
  ask,
  measureThroughput,
  withBusyTarget,
  withIdleTarget,
  withPausedTarget,
  withTwins,
  workloads,
};
