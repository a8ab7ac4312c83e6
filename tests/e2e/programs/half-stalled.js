// Stalls for half of the time, for two seconds.
'use strict';

const { announce, nowMs, send } = require('../../support/program');

const STALL_MS = 200;
const STALL_COUNT = 5;

function spin() {
  for (const endMs = nowMs() + STALL_MS; nowMs() < endMs;);
}

process.stdin.on('data', async () => {
  for (let i = 0; i < STALL_COUNT; i++) {
    await new Promise((resolve) => setTimeout(resolve, STALL_MS));
    spin();
  }
  setTimeout(send, 10, 'done');
});
announce();
