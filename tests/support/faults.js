// What the tests of faults share: a service under load, the ways to run loopscope on it, and the
// check that it came to no harm.
//
//   LOOPSCOPE_KILLS  how often loopscope is killed in each mode
//   LOOPSCOPE_SEED   of the random moments
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { json } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');

const { withoutPerf } = require('../accuracy/without-perf');
const { unlessGone } = require('./child');
const { scratchDir } = require('./deployed');
const { eventually, newNetwork } = require('./inspected');

const serviceScript = require.resolve('../e2e/programs/service');
const KILL_COUNT = Number(process.env.LOOPSCOPE_KILLS ?? 4);
const SEED = process.env.LOOPSCOPE_SEED ?? '1';
const REQUEST_PATIENCE_MS = 60_000;
const REQUEST_PAUSE_MS = 4;
// Every request is then a stall, and is sampled as often as an engine ever samples.
const EAGER = ['--threshold', 2];
const ENDLESS = ['--json', '-d', 600];

let recordingCount = 0;

/** `args` is given the pid and a scratch folder. A mode that is `brief` ends by itself. */
const modes = {
  ebpf: { args: (pid) => [pid, '--engine', 'ebpf', ...EAGER, ...ENDLESS], usesBpf: true },
  ptrace: { args: (pid) => [pid, '--engine', 'ptrace', ...EAGER, ...ENDLESS] },
  stops: { args: (pid) => modes.ptrace.args(pid), wrapper: withoutPerf },
  inspect: { args: (pid) => [pid, '--inspect', ...ENDLESS], usesBpf: true, inspects: true },
  cdp: { args: (pid) => [pid, '--engine', 'cdp', ...ENDLESS], inspects: true },
  record: {
    args: (pid, dir) => ['record', pid, '-o', `${dir}/${recordingCount++}`, ...EAGER, ...ENDLESS],
    usesBpf: true,
  },
  threads: { args: (pid) => ['threads', pid, '--json', '-d', 0.1], brief: true },
  dump: { args: (pid) => ['dump', pid, '--json'], brief: true },
};

/** Gives a function whose results, from 0 to below 1, depend only on the seed and the name. */
function seededRandom(name) {
  let drawn = 0;
  return () => createHash('sha256').update(`${SEED} ${name} ${drawn++}`).digest().readUInt32LE() / 2 ** 32;
}

const statusOf = (pid, key) =>
  fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`^${key}:\\s*(\\S+)`, 'm'))[1];

/** The BPF programs, maps and links that a process holds, each as "KIND ID". */
function bpfObjectsOf(pid) {
  const dir = `/proc/${pid}/fdinfo`;
  const read = (fd) => unlessGone(() => fs.readFileSync(`${dir}/${fd}`, 'utf8'));
  const text = (unlessGone(() => fs.readdirSync(dir)) ?? []).map(read).join('');
  return [...text.matchAll(/^(prog|map|link)_id:\s*(\d+)/gm)].map(([, kind, id]) => `${kind} ${id}`);
}

function loadedBpfObjects() {
  return ['prog', 'map', 'link'].flatMap((kind) => {
    const list = execFileSync('bpftool', ['--json', kind, 'show'], { encoding: 'utf8' });
    return JSON.parse(list).map(({ id }) => `${kind} ${id}`);
  });
}

/** A uprobe is a breakpoint in the target's own copy of this code. */
function libcCodeOf(pid) {
  const maps = fs.readFileSync(`/proc/${pid}/maps`, 'utf8');
  const [, start, end] = maps.match(/^(\w+)-(\w+) r-xp .*\/libc\.so/m);
  const code = Buffer.alloc(Number(`0x${end}`) - Number(`0x${start}`));
  const memory = fs.openSync(`/proc/${pid}/mem`);
  fs.readSync(memory, code, 0, code.length, Number(`0x${start}`));
  fs.closeSync(memory);
  return code;
}

class Service {
  #agent = new http.Agent({ keepAlive: true });
  #load;
  #loading = false;
  #libcCode;
  bpfObjects = new Set();

  constructor(network, dir) {
    this.network = network;
    this.dir = dir;
    this.socketPath = path.join(dir, 'socket');
  }

  /** Starts programs/service.js, and the load on it. Options are those of startTarget(). */
  async start(options) {
    const fixed = { script: serviceScript, args: [this.socketPath] };
    this.target = await this.network.start({ version: 22, ...fixed, ...options });
    this.pid = this.target.pid;
    this.startLoad();
  }

  startLoad() {
    const load = async () => {
      for (; this.#loading; await sleep(REQUEST_PAUSE_MS)) await this.request();
    };
    this.#agent.destroy();
    this.#agent = new http.Agent({ keepAlive: true });
    this.#libcCode = libcCodeOf(this.pid);
    this.#loading = true;
    this.#load = load().catch((error) => error);
  }

  /** Gives the error of the request that failed, if one did. */
  stopLoad() {
    this.#loading = false;
    return this.#load;
  }

  /** Gives the span of the work. */
  async request(route = '/') {
    const signal = AbortSignal.timeout(REQUEST_PATIENCE_MS);
    const options = { socketPath: this.socketPath, path: route, agent: this.#agent, signal };
    const [response] = await once(http.get(options), 'response');
    return json(response);
  }

  async answersSignal() {
    process.kill(this.pid, 'SIGUSR2');
    await this.target.message('signalled');
  }

  /** Starts loopscope in one of `modes`. `args` come last, and so override. */
  loopscope(name, args = [], wrapper = []) {
    const mode = modes[name];
    const allArgs = [...mode.args(this.pid, this.dir), ...args];
    return this.network.loopscope(allArgs, { wrapper: [...wrapper, ...(mode.wrapper?.() ?? [])] });
  }

  /** Likewise, and waits until it is attached. */
  async watch(name, args, wrapper) {
    const loopscope = this.loopscope(name, args, wrapper);
    await this.attached(loopscope);
    return loopscope;
  }

  async attached(loopscope) {
    await loopscope.waitForLine(/^Watching /, { fd: 2 });
    this.noteBpfObjects(loopscope.process.pid);
  }

  noteBpfObjects(pid) {
    for (const object of bpfObjectsOf(pid)) this.bpfObjects.add(object);
  }

  /** The kernel frees them a moment after the last descriptor is closed. */
  async assertNoBpfObjectLeft() {
    if (this.bpfObjects.size === 0) return;
    const left = () => loadedBpfObjects().filter((object) => this.bpfObjects.has(object));
    await eventually(() => assert.deepEqual(left(), []));
  }

  /** No request has failed, nothing of loopscope is left, and the target can exit. It does. */
  async assertUnharmed() {
    assert.ifError(await this.stopLoad());
    await this.request();
    await this.answersSignal();
    await this.assertNoBpfObjectLeft();
    await eventually(() => {
      assert.deepEqual(this.network.ports(), []);
      assert.equal(statusOf(this.pid, 'TracerPid'), '0');
      assert.ok(libcCodeOf(this.pid).equals(this.#libcCode), 'a breakpoint is left in libc');
    });
    this.target.process.stdin.end();
    assert.equal((await this.target.wait()).status, 0);
  }
}

/** A service under load, in a network namespace of its own. Options are those of startTarget(). */
async function startService(t, options) {
  const service = new Service(await newNetwork(t), scratchDir(t));
  t.after(() => service.stopLoad());
  await service.start(options);
  return service;
}

module.exports = { KILL_COUNT, modes, seededRandom, serviceScript, startService, statusOf };
