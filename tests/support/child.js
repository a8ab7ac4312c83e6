// A child process whose output can be awaited line by line, and that never outlives the tests.
'use strict';

const { spawn } = require('node:child_process');
const { EventEmitter, once } = require('node:events');
const fs = require('node:fs');

const PATIENCE_MS = 60_000;
const ERROR_TAIL_CHARS = 2000;

const running = new Set();
process.on('exit', () => running.forEach((child) => child.killTree()));

/** Runs an action on a process that may be gone by now, in which case it gives undefined. */
function unlessGone(action) {
  try {
    return action();
  } catch (error) {
    if (error.code === 'ESRCH' || error.code === 'ENOENT') return undefined;
    throw error;
  }
}

function parentOf(pid) {
  const stat = unlessGone(() => fs.readFileSync(`/proc/${pid}/stat`, 'latin1'));
  return stat && Number(stat.slice(stat.lastIndexOf(')')).split(' ')[2]);
}

/** A process and all below it, parents first. Not every kernel lists a thread's children. */
function processTree(rootPid) {
  const pids = fs.readdirSync('/proc').map(Number).filter(Boolean);
  const parents = new Map(pids.map((pid) => [pid, parentOf(pid)]));
  const below = (parent) => [parent, ...pids.filter((pid) => parents.get(pid) === parent).flatMap(below)];
  return below(rootPid);
}

/** All the text of a stream so far, with a cursor for reading it by lines. */
class Output extends EventEmitter {
  text = '';
  #cursor = 0;
  #ended = false;

  constructor(stream) {
    super();
    stream.setEncoding('utf8');
    stream.on('data', (chunk) => {
      this.text += chunk;
      this.emit('change');
    });
    stream.on('close', () => {
      this.#ended = true;
      this.emit('change');
    });
  }

  /** The next line that matches, passing over the others; undefined if the stream ends first. */
  async nextLine(pattern, signal) {
    for (;;) {
      const end = this.text.indexOf('\n', this.#cursor);
      if (end >= 0) {
        const line = this.text.slice(this.#cursor, end);
        this.#cursor = end + 1;
        if (pattern.test(line)) return line;
      } else if (this.#ended) {
        return undefined;
      } else {
        await once(this, 'change', { signal });
      }
    }
  }
}

class Child {
  #outputs;
  #closed;

  /** `env` adds to the environment; the other options are those of child_process.spawn. */
  constructor(argv, { env, ...options } = {}) {
    this.command = argv.join(' ');
    // NODE_TEST_CONTEXT would make a child believe that the test runner started it.
    const fullEnv = { ...process.env, NODE_TEST_CONTEXT: undefined, ...env };
    this.process = spawn(argv[0], argv.slice(1).map(String), { ...options, env: fullEnv });
    this.#outputs = this.process.stdio.map((stream, fd) => {
      // Writing to a child that has died is no error of its own: the next wait reports the death.
      stream?.on('error', () => {});
      return fd > 0 && stream ? new Output(stream) : undefined;
    });
    this.process.on('error', (error) => (this.spawnError = error));
    this.#closed = new Promise((resolve) => {
      this.process.on('close', (status, signal) => resolve({ status, signal }));
    });
    running.add(this);
    this.process.on('exit', () => running.delete(this));
  }

  get stdout() {
    return this.#outputs[1]?.text ?? '';
  }

  get stderr() {
    return this.#outputs[2]?.text ?? '';
  }

  /** The next line of a descriptor (by default standard output) that matches. */
  async waitForLine(pattern, { fd = 1, timeoutMs = PATIENCE_MS } = {}) {
    const line = await this.#outputs[fd]
      .nextLine(pattern, AbortSignal.timeout(timeoutMs))
      .catch(() => {
        throw this.failure(`printed no line like ${pattern} in ${timeoutMs} ms`);
      });
    if (line === undefined) throw this.failure(`ended with no line like ${pattern}`);
    return line;
  }

  /** Waits for the end, and gives { status, signal, stdout, stderr }. Kills a child that hangs. */
  async wait({ timeoutMs = PATIENCE_MS } = {}) {
    let timer;
    const overdue = new Promise((resolve) => (timer = setTimeout(resolve, timeoutMs)));
    const end = await Promise.race([this.#closed, overdue]);
    clearTimeout(timer);
    if (!end) {
      this.killTree();
      throw this.failure(`did not end in ${timeoutMs} ms`);
    }
    if (this.spawnError) throw this.failure('did not start');
    return { ...end, stdout: this.stdout, stderr: this.stderr };
  }

  killTree() {
    // Once the child is reaped, its pid may be another process's.
    if (!running.has(this) || this.spawnError) return;
    for (const pid of processTree(this.process.pid)) unlessGone(() => process.kill(pid, 'SIGKILL'));
  }

  /** Kills the child and all below it, and waits until it is gone. Safe to repeat. */
  async kill() {
    this.killTree();
    this.process.stdio.forEach((stream) => stream?.destroy());
    await this.#closed;
  }

  failure(what) {
    const detail = this.spawnError?.message ?? this.stderr.slice(-ERROR_TAIL_CHARS);
    return new Error(`${this.command}: ${what}\n${detail}`);
  }
}

module.exports = { Child, processTree, unlessGone };
