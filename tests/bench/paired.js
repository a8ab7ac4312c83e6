// Measures a target with a tool off and on. A shared machine's speed swings by more than the cost
// sought, so windows are short, and come in blocks of off, on, on, off, which cancel a steady drift.
// The two pairs of a block share an attach, so the block is the unit of the statistics.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { mean, meanRatio } = require('./statistics');

const PAIRS_PER_BLOCK = 2;
const MIN_PAIRS = 8;
// Keeps the wake of attaching and detaching out of the windows.
const SETTLE_MS = 100;

async function measureBlock(target, tool, settings, measure) {
  const before = await measure();
  const on = await tool.during(target, settings, async () => {
    await sleep(SETTLE_MS);
    return [await measure(), await measure()];
  });
  await sleep(SETTLE_MS);
  return { on, off: [before, await measure()] };
}

/**
 * `measure` gives a window's { value, ... }. The result has `ratio`, of the values with the tool on
 * to those with it off, and `off`, all windows without it.
 */
async function compare(target, tool, settings, measure) {
  const meanValue = (windows) => mean(windows.map(({ value }) => value));
  const blocks = [];
  while (blocks.length * PAIRS_PER_BLOCK < (settings.pairs ?? tool.pairs)) {
    blocks.push(await measureBlock(target, tool, settings, measure));
  }
  return {
    ratio: meanRatio(blocks.map(({ on, off }) => meanValue(on) / meanValue(off))),
    off: blocks.flatMap(({ off }) => off),
  };
}

module.exports = { MIN_PAIRS, compare };
