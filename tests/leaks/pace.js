// Drives a leaking program: a few megabytes a second, for next to no CPU.
'use strict';

const { EventEmitter } = require('node:events');

const { announce } = require('../support/program');

const STEP_MS = 20;
const WARM_UP_MS = 300;

/** Says "ready" soon, and ends with its input. */
function start() {
  process.stdin.on('end', () => process.exit()).resume();
  setTimeout(announce, WARM_UP_MS);
}

/** Calls `handle` with a new id, `count` times in each step, as a server calls its handler. */
function keepCalling(handle, count) {
  const server = new EventEmitter().on('request', handle);
  let id = 0;
  setInterval(() => {
    for (let i = 0; i < count; i++) server.emit('request', id++);
  }, STEP_MS);
  start();
}

module.exports = { keepCalling, start };
