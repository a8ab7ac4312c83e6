// What the services have in common. A service is a file in services/ that exports:
//   start()         starts it in the target, and gives what connect() needs
//   connect(where)  in the test; gives { call(line), close() }. The default speaks HTTP
//   idle            a line that waits and blocks nothing, for the bystanders
//   cases           [line or lines, what loopscope should name]; each blocks the loop once.
//                   Several lines are sent at once. An array of answers allows any of them
//   minMajor        the oldest Node that its package runs on
'use strict';

const { once } = require('node:events');
const { setTimeout: delay } = require('node:timers/promises');

const { nowMs } = require('../support/program');

const BLOCK_MS = Number(process.env.BLOCK_MS ?? 70);
const blocks = [];

// The more a stall allocates, the sooner a collection spoils a reading of the heap.
const rows = Array.from({ length: Number(process.env.BLOCK_ROWS ?? 200) }, (_, id) => ({ id, name: 'item' }));

/** By its time on a CPU, so that other load does not make the stall the machine's fault. */
function compute() {
  // That time includes V8's helpers', so the clock is asked too.
  const endMs = nowMs() + BLOCK_MS;
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < BLOCK_MS * 1000 || nowMs() < endMs; ) {
    JSON.parse(JSON.stringify(rows));
    for (let step = 0; step < 100_000; step++);
  }
}

/** It is given nothing that leads to a request. */
function block(work = compute) {
  const startMs = nowMs();
  work();
  blocks.push({ startMs, durationMs: nowMs() - startMs });
  return 'done';
}

/** The hardest place: no frame of the framework is on the stack, and no answer follows. */
async function blockBetweenAwaits() {
  await delay(2);
  block();
  return delay(2, 'done');
}

const idle = () => delay(8, 'idle');

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { port: server.address().port };
}

module.exports = { BLOCK_MS, block, blockBetweenAwaits, blocks, delay, idle, listen };
