// Idle, but for a stall of fixed work on command. Holds as many megabytes of heap as its argument.
'use strict';

const { calibrate, nowMs } = require('../../support/program');
const { acceptCommands } = require('./counter');

const STALL_MS = 100;
const BALLAST_CHUNK_LENGTH = 100_000;

const heapBytes = Number(process.argv[2] ?? 0) * 2 ** 20;
const ballast = [];
while (process.memoryUsage().heapUsed < heapBytes) {
  ballast.push(Array.from({ length: BALLAST_CHUNK_LENGTH }, (_, id) => ({ id, tags: [id] })));
}

let checksum = 0;

function mix(rounds) {
  for (let round = 0; round < rounds; round++) checksum = Math.imul(checksum ^ round, 31) >> 1;
}

const rounds = calibrate(mix, STALL_MS);

function stall() {
  const startMs = nowMs();
  mix(rounds);
  return { durationMs: nowMs() - startMs, chunksHeld: ballast.length };
}

acceptCommands({}, { stall });
