// The wrapper that makes the ptrace engine take every stack with a stop.
'use strict';

const { execFileSync } = require('node:child_process');
const path = require('node:path');

const { loopscopePath } = require('../support');

let binary;

/** Builds without-perf.c beside loopscope, on first use. */
function withoutPerf() {
  if (!binary) {
    binary = path.join(path.dirname(loopscopePath), 'without-perf');
    execFileSync('cc', ['-o', binary, path.join(__dirname, 'without-perf.c')]);
  }
  return [binary];
}

module.exports = { withoutPerf };
