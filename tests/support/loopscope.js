// Runs the binary under test: $LOOPSCOPE, or build/loopscope.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');

const { Child } = require('./child');

const root = path.resolve(__dirname, '..', '..');
const loopscopePath = path.resolve(process.env.LOOPSCOPE || path.join(root, 'build', 'loopscope'));

class Loopscope extends Child {
  /** Resolves once loopscope is attached. */
  watching() {
    return this.waitForLine(/^Watching /, { fd: 2 });
  }

  /** Ctrl-C. Gives { status, signal, stdout, stderr }. */
  interrupt() {
    this.process.kill('SIGINT');
    return this.wait();
  }

  /** The JSON document of a run that has ended, with this exit status. */
  async report(expectedStatus = 0) {
    const { status, signal, stdout } = await this.wait();
    if (status !== expectedStatus) {
      throw this.failure(`ended with ${signal ?? `status ${status}`}, not ${expectedStatus}`);
    }
    return JSON.parse(stdout);
  }
}

/**
 * Starts loopscope. Options are those of child_process.spawn, with `env` added to the environment,
 * and `wrapper`: a command to run it under, which has to exec it or pass SIGINT on.
 */
function startLoopscope(args, { wrapper = [], ...options } = {}) {
  return new Loopscope([...wrapper, loopscopePath, ...args], options);
}

/** Runs loopscope to its end. Gives { status, signal, stdout, stderr }. */
function runLoopscope(args, options) {
  return startLoopscope(args, options).wait();
}

/** Checks that loopscope fails with these arguments, and says why in one line. */
async function assertRefused(args, expected, options) {
  const { status, stdout, stderr } = await runLoopscope(args, options);
  assert.deepEqual([status, stdout], [1, ''], `${args.join(' ')}: ${stderr}`);
  assert.match(stderr, /^loopscope: [^\n]+; [^\n]+\n$/, 'one line, with a cause and a remedy');
  assert.match(stderr, expected);
}

/**
 * Watches a target (or anything with a `pid`) while `during` runs: by default, the target's work.
 * Gives { report, measured, stderr }, where `measured` is the result of `during`.
 * `args` are added to loopscope's; the other options are those of startLoopscope().
 */
async function observe(target, { args = [], during = () => target.run(), ...options } = {}) {
  const loopscope = startLoopscope([target.pid, '--json', '-d', 60, ...args], options);
  try {
    await loopscope.watching();
    const measured = await during(loopscope);
    await loopscope.interrupt();
    return { report: await loopscope.report(), measured, stderr: loopscope.stderr };
  } finally {
    await loopscope.kill();
  }
}

module.exports = { assertRefused, loopscopePath, observe, root, runLoopscope, startLoopscope };
