// Runs scenarios on command. A line of input is { file, name, part, cpuMs }, and is answered by
// "done" with the span of the work and what one call cost this thread, or with an error.
'use strict';

const readline = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');

const { announce, cpuMs, nowMs, send } = require('../support/program');

// Long enough for the loop to sleep, so that the work has a turn to itself.
const SETTLE_MS = 5;
// Work that mostly waits is not repeated for longer than this many times its budget of CPU.
const WALL_FACTOR = 8;

const prepared = new Map();

/** Reading the clocks is slow beside the cheapest calls, so it is done between growing batches. */
async function repeat(work, budgetMs) {
  const startMs = nowMs();
  const startCpuMs = cpuMs();
  let calls = 0;
  for (let batch = 1; ; ) {
    for (let left = batch; left > 0; left--) {
      const result = work();
      if (typeof result?.then === 'function') await result;
    }
    calls += batch;
    const durationMs = nowMs() - startMs;
    const spentMs = cpuMs() - startCpuMs;
    if (spentMs >= budgetMs || durationMs >= budgetMs * WALL_FACTOR) {
      return { span: { startMs, durationMs }, callMs: spentMs / calls };
    }
    batch = Math.min(calls, Math.ceil(((budgetMs - spentMs) * calls) / spentMs));
  }
}

async function carryOut({ file, name, part, cpuMs: budgetMs }) {
  if (part === 'setup') {
    prepared.set(name, await require(file)[name].setup());
    return { parts: Object.keys(prepared.get(name)) };
  }
  if (part === 'close') {
    await prepared.get(name).close?.();
    prepared.delete(name);
    return {};
  }
  await sleep(SETTLE_MS);
  const measured = await repeat(prepared.get(name)[part], budgetMs);
  await sleep(SETTLE_MS);
  return measured;
}

readline
  .createInterface({ input: process.stdin })
  .on('line', async (line) => {
    send('done', await carryOut(JSON.parse(line)).catch((error) => ({ error: String(error?.stack ?? error) })));
  })
  .on('close', () => process.exit());
setImmediate(announce);
