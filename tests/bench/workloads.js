// Starts the programs of workloads/, with their load.
'use strict';

const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { Child, withTarget } = require('../support');
const { onTargetCore } = require('./cores');

// Long enough for V8 to finish optimising.
const WARM_UP_MS = 3000;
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

/** Gives `use` a warm target that is kept saturated throughout. */
function withBusyTarget({ file, connections }, version, use) {
  return withProgram(file, { version }, async (target) => {
    const load = connections && startLoad(target.ready.port, connections);
    try {
      await sleep(WARM_UP_MS);
      if ((await ask(target, 'mark')).count === 0) throw (load ?? target).failure('did no work');
      return await use(target);
    } finally {
      await load?.kill();
    }
  });
}

/** Gives `use` a target that sleeps until it is asked to "stall". */
function withIdleTarget(heapMb, version, use) {
  const flags = ['--max-old-space-size=4096', '--max-semi-space-size=64'];
  return withProgram('stall.js', { version, flags, args: [heapMb] }, use);
}

module.exports = { ask, withBusyTarget, withIdleTarget, workloads };
