// Starts tests/e2e/programs/aftershock.js, for the test and the benchmark of resonances.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const { withTarget } = require('./target');

const program = require.resolve('../e2e/programs/aftershock');

/** Gives the ready target to `use`. Its files go to /var/tmp, which is seldom in memory. */
async function withAftershocks({ disturber, relation, seed = 1, version }, use) {
  const directory = fs.mkdtempSync(path.join('/var/tmp', 'loopscope-'));
  const args = [disturber, relation, directory, seed];
  try {
    return await withTarget(
      program,
      { args, version, flags: ['--expose-gc'], wrapper: ['nice', '-n', '-10'] },
      use,
    );
  } finally {
    fs.rmSync(directory, { recursive: true });
  }
}

module.exports = { withAftershocks };
