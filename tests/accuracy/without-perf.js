// The wrapper that makes the ptrace engine take every stack with a stop.
'use strict';

const { cProgram } = require('../support/c-program');

const withoutPerf = () => [cProgram(require.resolve('./without-perf.c'))];

module.exports = { withoutPerf };
