// Drives a leaking program: a few megabytes a second, for next to no CPU.
'use strict';

const { announce } = require('../support/program');

const STEP_MS = 20;
const WARM_UP_MS = 300;

/** Says "ready" soon, and ends with its input. */
function start() {
  process.stdin.on('end', () => process.exit()).resume();
  setTimeout(announce, WARM_UP_MS);
}

/** Calls `handle` with a new id, `count` times in each step, each time as a job of its own. */
function keepCalling(handle, count) {
  let id = 0;
  setInterval(() => {
    for (let i = 0; i < count; i++) Promise.resolve(id++).then(handle);
  }, STEP_MS);
  start();
}

module.exports = { keepCalling, start };
