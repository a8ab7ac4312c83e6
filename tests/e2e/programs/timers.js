// Timers that fire without pause, and busy loops that are healthy. The argument chooses one.
'use strict';

const http = require('node:http');
const { setImmediate: nextTurn, setTimeout: sleep } = require('node:timers/promises');

const { onGo } = require('../../support/program');

const MONTH_MS = 30 * 24 * 60 * 60 * 1000;
const WATCHED_MS = 2500;
const config = {};
let checksum = 1;

function renewLease(lease) {
  lease.renewals++;
  setTimeout(renewLease, MONTH_MS, lease); // overflow
}

function pollQueue() {
  for (let job = 0; job < 40_000; job++) checksum = (checksum * 31 + job) % 65_521; // missing
}

const programs = {
  overflow() {
    // Nobody reads the warnings.
    process.removeAllListeners('warning');
    Array.from({ length: 40 }, () => ({ renewals: 0 })).forEach(renewLease);
  },
  missing: () => setInterval(pollQueue, config.pollMs),
  crowd() {
    process.removeAllListeners('warning');
    for (let item = 0; item < 20_000; item++) setInterval(() => checksum++, MONTH_MS);
  },
  staggered() {
    for (let client = 0; client < 500; client++) setTimeout(() => setInterval(() => process.memoryUsage(), 500), client);
  },
  animation() {
    setInterval(pollQueue, 1000 / 120);
    setInterval(() => process.memoryUsage(), 100);
  },
  async batch() {
    setInterval(pollQueue, 16);
    for (;;) await nextTurn().then(pollQueue);
  },
  server() {
    const server = http.createServer((_request, response) => setTimeout(() => response.end('ok'), 5));
    const agent = new http.Agent({ keepAlive: true });
    const ask = () => http.get({ ...server.address(), host: '127.0.0.1', agent }, (reply) => reply.resume().on('end', ask));
    server.listen(0, '127.0.0.1', () => Array.from({ length: 12 }, ask));
  },
};

programs[process.argv[2]]();
onGo(() => sleep(WATCHED_MS));
