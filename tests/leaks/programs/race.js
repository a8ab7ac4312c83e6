// Promise.race() against a promise that never settles keeps every result.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');
const { start } = require('../pace');

const shutdown = new Promise((resolve) => process.once('SIGHUP', resolve));

async function nextBatch() {
  await sleep(50);
  return Array.from({ length: 1500 }, function toRecord(_, id) {
    return { id, at: Date.now(), tags: [id] };
  });
}

async function pump() {
  for (;;) {
    const batch = await Promise.race([nextBatch(), shutdown]);
    if (!Array.isArray(batch)) return;
  }
}

pump();
start();
