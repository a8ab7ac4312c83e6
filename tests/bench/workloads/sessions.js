// Holds as many megabytes of small objects as its argument, leaks more, and computes without pause.
// It notes the longest time for which it did not run.
'use strict';

const { nowMs } = require('../../support/program');
const { acceptCommands, counter } = require('./counter');

const BYTES_PER_SESSION = 200;
const SHARD_SIZE = 1_000_000;
const LEAKED_PER_MS = 10;
const TURN_MS = 5;

class Session {
  constructor(id) {
    this.id = id;
    this.user = { name: `user ${id}`, level: id % 7 };
    this.cart = [id, id + 1, id + 2];
  }
}

const shards = [];
const leaked = [];
for (let id = 0; id < (Number(process.argv[2]) * 2 ** 20) / BYTES_PER_SESSION; id++) {
  if (id % SHARD_SIZE === 0) shards.push(new Map());
  shards.at(-1).set(id, new Session(id));
}

let lastMs = nowMs();
let longestGapMs = 0;
let state = 1;

function turn() {
  for (const endMs = nowMs() + TURN_MS; lastMs < endMs; counter.count++) {
    for (let i = 0; i < 100; i++) {
      state = (Math.imul(state, 1_103_515_245) + 12_345) >>> 1;
      state += shards[0].get(state % shards[0].size).cart[1] & 1;
    }
    const timeMs = nowMs();
    longestGapMs = Math.max(longestGapMs, timeMs - lastMs);
    lastMs = timeMs;
  }
  for (let i = 0; i < LEAKED_PER_MS * TURN_MS; i++) leaked.push(new Session(i));
  setImmediate(turn);
}

setImmediate(turn);
acceptCommands(
  {},
  {
    gap() {
      const result = { longestGapMs };
      longestGapMs = 0;
      return result;
    },
  },
);
