// Holds as many megabytes of small objects as its argument, leaks more, and computes without pause.
// It notes the times for which it did not run, and tells its own collections from the rest.
'use strict';

const { PerformanceObserver } = require('node:perf_hooks');

const { acceptCommands, counter } = require('./counter');

const BYTES_PER_SESSION = 200;
const SHARD_SIZE = 1_000_000;
const LEAKED_PER_MS = 10;
const TURN_MS = 5;
const GAP_MIN_MS = 2;

class Session {
  constructor(id) {
    this.id = id;
    this.user = { name: `user ${id}`, level: id % 7 };
    this.cart = [id, id + 1, id + 2];
  }
}

const shards = [];
const leaked = [];
const sessionCount = (Number(process.argv[2]) * 2 ** 20) / BYTES_PER_SESSION;

const nowMs = () => performance.now();
const gaps = [];
const pauses = [];
new PerformanceObserver((list) => pauses.push(...list.getEntries())).observe({ type: 'gc' });

let lastMs = nowMs();
let state = 1;

function turn() {
  for (const endMs = nowMs() + TURN_MS; lastMs < endMs; counter.count++) {
    for (let i = 0; i < 100; i++) {
      state = (Math.imul(state, 1_103_515_245) + 12_345) >>> 1;
      state += shards[0].get(state % shards[0].size).cart[1] & 1;
    }
    const timeMs = nowMs();
    if (timeMs - lastMs >= GAP_MIN_MS) gaps.push({ from: lastMs, to: timeMs });
    lastMs = timeMs;
  }
  for (let i = 0; i < LEAKED_PER_MS * TURN_MS; i++) leaked.push(new Session(i));
  setImmediate(turn);
}

function withoutPauses({ from, to }) {
  const overlap = ({ startTime, duration }) => Math.max(0, Math.min(to, startTime + duration) - Math.max(from, startTime));
  return pauses.reduce((ms, pause) => ms - overlap(pause), to - from);
}

acceptCommands(
  {},
  {
    // One shard at a time, so that no answer takes long. After the last, the work begins.
    fill() {
      const first = shards.length * SHARD_SIZE;
      const shard = new Map();
      for (let id = first; id < Math.min(first + SHARD_SIZE, sessionCount); id++) shard.set(id, new Session(id));
      const isFull = shards.push(shard) * SHARD_SIZE >= sessionCount;
      lastMs = nowMs();
      if (isFull) setImmediate(turn);
      return { isFull };
    },
    gap() {
      // A pause is reported a turn or two after it has ended.
      const settled = gaps.splice(0, gaps.findLastIndex(({ to }) => to < lastMs - 3 * TURN_MS) + 1);
      const result = {
        longestGapMs: Math.max(0, ...settled.map(withoutPauses)),
        longestPauseMs: Math.max(0, ...pauses.map(({ duration }) => duration)),
      };
      pauses.splice(0, pauses.findLastIndex(({ startTime }) => startTime < (gaps[0]?.from ?? lastMs)) + 1);
      return result;
    },
  },
);
