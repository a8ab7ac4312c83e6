// Starts the programs that loopscope is pointed at. program.js is their side of the exchange:
// the program prints "ready [JSON]", reads "go", and prints "done [JSON]".
'use strict';

const fs = require('node:fs');

const { Child, processTree, unlessGone } = require('./child');
const { nodePath } = require('./nodes');

const CHANNEL_FD = 3;

/** The pid, as we see it, of the process at or below `rootPid` that calls itself `ownPid`. */
function findPid(rootPid, ownPid) {
  return processTree(rootPid).find((pid) => {
    const status = unlessGone(() => fs.readFileSync(`/proc/${pid}/status`, 'utf8'));
    return Number(status?.match(/^NSpid:.*\s(\d+)$/m)[1]) === ownPid;
  });
}

class Target extends Child {
  #input;
  #outputFd;

  constructor(argv, { sideChannel, env, ...options }) {
    super(argv, {
      stdio: sideChannel ? ['pipe', 'pipe', 'pipe', 'pipe'] : 'pipe',
      env: { TARGET_CHANNEL_FD: sideChannel ? CHANNEL_FD : undefined, ...env },
      ...options,
    });
    this.#input = this.process.stdio[sideChannel ? CHANNEL_FD : 0];
    this.#outputFd = sideChannel ? CHANNEL_FD : 1;
  }

  send(line) {
    this.#input.write(`${line}\n`);
  }

  /** Waits for the line "NAME [JSON]", and gives its value. */
  async message(name) {
    const line = await this.waitForLine(new RegExp(`^${name}\\b`), { fd: this.#outputFd });
    return JSON.parse(line.slice(name.length).trim() || '{}');
  }

  go() {
    this.send('go');
  }

  /** What the program measured: { spans: [{ startMs, durationMs }], ...what its work returned }. */
  done() {
    return this.message('done');
  }

  /** Has the program do its work once, and gives what it measured. */
  run() {
    this.go();
    return this.done();
  }
}

/**
 * Starts a program and waits for its ready line. The caller ends it with kill(); see withTarget().
 * The result has `pid` (of Node itself, also below a wrapper or in a pid namespace) and `ready`.
 *
 * Options, beside those of child_process.spawn:
 *   version      a version or major of tests/node-versions.json; by default the newest
 *   node         the path of a binary, instead
 *   flags, args  before and after the script
 *   env          added to the environment
 *   wrapper      a command to run Node under, such as ['unshare', '--pid', '--fork'];
 *                or a function from Node's command line to the whole one
 *   sideChannel  talk over descriptor 3, leaving standard output to the program
 */
async function startTarget(script, options = {}) {
  const {
    version,
    node = nodePath(version),
    flags = [],
    args = [],
    wrapper = [],
    ...rest
  } = options;
  const argv = [node, ...flags, script, ...args];
  const target = new Target(Array.isArray(wrapper) ? [...wrapper, ...argv] : wrapper(argv), rest);
  try {
    target.ready = await target.message('ready');
    target.pid = findPid(target.process.pid, target.ready.pid) ?? target.process.pid;
    return target;
  } catch (error) {
    await target.kill();
    throw error;
  }
}

/** Gives a ready target to `use`, and kills it whatever happens. */
async function withTarget(script, options, use) {
  const target = await startTarget(script, options);
  try {
    return await use(target);
  } finally {
    await target.kill();
  }
}

module.exports = { startTarget, withTarget };
