// Uses libuv's thread pool in the way that its first argument names, while the loop stays idle.
'use strict';

const crypto = require('node:crypto');
const dns = require('node:dns');
const fs = require('node:fs');
const { promisify } = require('node:util');
const zlib = require('node:zlib');

const { calibrate, nowMs, onGo } = require('../../support/program');

const [use, pipe] = process.argv.slice(2);
const POOL_SIZE = Number(process.env.UV_THREADPOOL_SIZE);
const BUSY_MS = Number(process.env.TARGET_STALL_MS ?? 600);

const rounds = calibrate((count) => crypto.pbkdf2Sync('secret', 'salt', count, 32, 'sha256'), BUSY_MS / 10);
const times = (count, start) => Promise.all(Array.from({ length: count }, start));

function hashPassword() {
  return promisify(crypto.pbkdf2)('secret', 'salt', rounds, 32, 'sha256'); // hash
}

async function keepBusy(count, work) {
  const deadlineMs = nowMs() + BUSY_MS;
  await times(count, async () => {
    while (nowMs() < deadlineMs) await work();
  });
}

const uses = {
  hashes() {
    const hashing = keepBusy(4 * POOL_SIZE, hashPassword);
    return Promise.all([hashing, fs.promises.stat(__filename)]); // stat
  },
  lookups: () => times(POOL_SIZE, () => dns.promises.lookup('slow.test', 4)), // lookups
  // Every thread is busy, and some work does queue, but none for long.
  async modest() {
    await keepBusy(POOL_SIZE, hashPassword);
    await times(50, () => fs.promises.readFile(__filename).then(promisify(zlib.gzip)));
  },
};

if (use === 'stuck') for (let i = 0; i <= POOL_SIZE; i++) fs.open(pipe, () => {});
onGo(() => uses[use]());
