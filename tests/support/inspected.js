// What the tests of the inspector share. Each gets a network namespace of its own, so port 9229 is
// free there, and no inspector is ever open to the rest of the machine.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { Child } = require('./child');
const { owned } = require('./deployed');
const { startLoopscope } = require('./loopscope');
const { startTarget } = require('./target');

const inspected = require.resolve('../e2e/programs/inspected');
const PATIENCE_MS = 30_000;
const LOOK_INTERVAL_MS = 50;

/** Repeats a check until it passes, for a change that nothing announces. */
async function eventually(check) {
  for (const deadlineMs = Date.now() + PATIENCE_MS; ; await sleep(LOOK_INTERVAL_MS)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadlineMs) throw error;
    }
  }
}

/** Has programs/inspected.js carry out a command, and gives its answer. */
function ask(target, command) {
  target.send(command);
  return target.message(command.split(' ')[0]);
}

class Network {
  #t;
  #holder;

  constructor(t, holder) {
    this.#t = t;
    this.#holder = holder;
    this.wrapper = ['nsenter', `--net=/proc/${holder.process.pid}/ns/net`];
  }

  /** The TCP ports on which anything listens. */
  ports() {
    const read = (table) => fs.readFileSync(`/proc/${this.#holder.process.pid}/net/${table}`, 'utf8');
    const listening = (read('tcp') + read('tcp6')).matchAll(/:(\w{4}) \w+:0000 0A /g);
    return [...listening].map(([, port]) => Number.parseInt(port, 16)).sort((a, b) => a - b);
  }

  /** Gives the loopback a further address. */
  async addAddress(address) {
    const ip = new Child([...this.wrapper, 'ip', 'address', 'add', address, 'dev', 'lo']);
    assert.equal((await ip.wait()).status, 0, ip.stderr);
  }

  /** Starts a program here; by default programs/inspected.js. Options are those of startTarget(). */
  async start({ script = inspected, wrapper = [], ...options } = {}) {
    const fullWrapper = [...this.wrapper, ...wrapper];
    return owned(this.#t, await startTarget(script, { wrapper: fullWrapper, ...options }));
  }

  /** Starts loopscope here. */
  loopscope(args, { wrapper = [], ...options } = {}) {
    const fullWrapper = [...this.wrapper, ...wrapper];
    return owned(this.#t, startLoopscope(args, { wrapper: fullWrapper, ...options }));
  }

  /** Likewise, with JSON and no end, and waits until it is attached. */
  async watch(args, options) {
    const loopscope = this.loopscope([...args, '--json', '-d', 600], options);
    await loopscope.watching();
    return loopscope;
  }

  /** The target is as it was when it said "ready", and ends by itself once it has nothing to do. */
  async assertNoTrace(target, ports = []) {
    assert.deepEqual(this.ports(), ports);
    assert.deepEqual(await ask(target, 'state'), target.ready.state);
    target.process.stdin.end();
    assert.equal((await target.wait()).status, 0);
  }
}

/** A network namespace that has only a loopback, and goes when the test ends. */
async function newNetwork(t) {
  const hold = 'ip link set lo up && echo up && exec cat';
  const holder = owned(t, new Child(['unshare', '--net', 'sh', '-c', hold]));
  await holder.waitForLine(/^up$/);
  return new Network(t, holder);
}

/** Ctrl-C, and the report. */
async function finish(loopscope) {
  await loopscope.interrupt();
  return loopscope.report();
}

module.exports = { ask, eventually, finish, inspected, newNetwork };
