// loopscope asks for spans by dating a file of this thread in /proc a little ahead of the monotonic
// clock. That takes no socket, descriptor or writable file system, and it runs out by itself.
'use strict';

const { readlinkSync, statSync } = require('node:fs');

const THREAD = '/proc/thread-self';
const LEASE = `${THREAD}/statm`;
// An untouched file has the date of the wall clock, which is decades ahead.
const LONGEST_MS = 10_000;

/** @param {number} nowMs on the monotonic clock */
function isHeld(nowMs) {
  const leftMs = statSync(LEASE).mtimeMs - nowMs;
  return leftMs > 0 && leftMs <= LONGEST_MS;
}

/** As that /proc numbers it. */
function threadId() {
  return Number(readlinkSync(THREAD).split('/')[2]);
}

module.exports = { isHeld, threadId };
