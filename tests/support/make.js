// Runs make, and other commands that must succeed.
'use strict';

const { Child } = require('./child');
const { root } = require('./loopscope');

const BUILD_PATIENCE_MS = 600_000;
/** A make that runs the tests, as under the sanitizers, exports its own settings. */
const OUTER_SETTINGS = ['MAKEFLAGS', 'MAKELEVEL', 'BUILD', 'CC', 'CFLAGS', 'HARDENING'];

/** Gives its standard output. Options are those of Child. */
async function succeed(argv, options) {
  const child = new Child(argv, options);
  const { status, stdout } = await child.wait({ timeoutMs: BUILD_PATIENCE_MS });
  if (status !== 0) throw child.failure(`ended with status ${status}\n${stdout}`);
  return stdout;
}

function make(args, cwd = root) {
  const env = Object.fromEntries(OUTER_SETTINGS.map((name) => [name, undefined]));
  // Test files run side by side, and may want the same target.
  return succeed(['flock', 'Makefile', 'make', '--silent', ...args], { cwd, env });
}

module.exports = { make, succeed };
