// The workloads' side of the benchmark: a count of work done, and commands on standard input.
'use strict';

const inspector = require('node:inspector');
const readline = require('node:readline');

const { announce, cpuMs, nowMs, send } = require('../../support/program');

const PROFILER_INTERVAL_US = 100;

const counter = { count: 0 };
// A session within the process opens no port, and its calls finish before they return.
const session = new inspector.Session();

function post(method, parameters) {
  session.post(method, parameters, (error) => {
    if (error) throw error;
  });
}

const commands = {
  mark: () => ({ count: counter.count, nowMs: nowMs(), cpuMs: cpuMs() }),
  'start-profiler': () => {
    session.connect();
    post('Profiler.enable');
    post('Profiler.setSamplingInterval', { interval: PROFILER_INTERVAL_US });
    post('Profiler.start');
  },
  'stop-profiler': () => {
    post('Profiler.stop');
    session.disconnect();
  },
  'start-datadog': () => require('@datadog/pprof').time.start({}),
  'stop-datadog': () => void require('@datadog/pprof').time.stop(),
};

/** Says "ready", answers each command by a message of its name, and exits when input ends. */
function acceptCommands(details, ownCommands) {
  const all = { ...commands, ...ownCommands };
  readline
    .createInterface({ input: process.stdin })
    .on('line', (name) => send(name, all[name]()))
    .on('close', () => process.exit());
  announce(details);
}

/** Serves on a loopback port, which the ready line gives. */
function serve(server, ownCommands) {
  const listener = server.listen(0, '127.0.0.1', () => {
    acceptCommands({ port: listener.address().port }, ownCommands);
  });
}

module.exports = { acceptCommands, counter, serve };
