// Allocates a known number of bytes on V8's heap, and keeps almost none, so RSS hardly moves.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { onGo } = require('../../support/program');

const ROUNDS = 50;
const ARRAYS_EACH_ROUND = 1000;
const SLOTS = 1000;
const SLOT_BYTES = 8;
const latest = [];

onGo(async () => {
  for (let round = 0; round < ROUNDS; round++) {
    for (let i = 0; i < ARRAYS_EACH_ROUND; i++) latest[0] = new Array(SLOTS).fill(i);
    await sleep(5);
  }
  // Heap figures are read a few times a second.
  await sleep(500);
  return { allocatedBytes: ROUNDS * ARRAYS_EACH_ROUND * SLOTS * SLOT_BYTES };
});
