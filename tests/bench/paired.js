// Measures a target with a tool off and on. A shared machine's speed swings by more than the cost
// sought, so both ways alternate fast. `measure(target, windowMs, tool)` gives { value, ... }. A
// result has `ratio`, of the values with the tool to those without, and `off`, the windows without.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { meanRatio, trimmedMean } = require('./statistics');

const MIN_BLOCKS = 4;
const ATTACH_WINDOW_MS = 200;
const ATTACH_SETTLE_MS = 150;
const TWIN_WINDOW_MS = 50;
const TWIN_ROUND_PAIRS = 20;
// A tool's first moments go into reading symbols, on the core that the load needs.
const TWIN_WARM_UP_MS = 600;

/** Of neighbouring windows. A collection or a busy host spoils a few pairs, so the ends are cut. */
function ratioOf({ on, off }) {
  const logs = on.map(({ value }, index) => Math.log(value / off[index].value));
  return Math.exp(trimmedMean(logs));
}

/** The pairs of a block share an attach, so the block is the unit of the statistics. */
async function inBlocks(pairs, pairsPerBlock, measureBlock) {
  const blocks = [];
  while (blocks.length < Math.max(MIN_BLOCKS, pairs / pairsPerBlock)) {
    blocks.push(await measureBlock());
  }
  return {
    ratio: meanRatio(blocks.map(({ ratio }) => ratio)),
    off: blocks.flatMap(({ off }) => off),
    pairs: blocks.length * pairsPerBlock,
  };
}

/** Attaches anew for each block of off, on, on, off, which cancels a steady drift. */
function compareByAttaching(target, tool, settings, measure) {
  const window = () => measure(target, ATTACH_WINDOW_MS, tool);
  return inBlocks(settings.pairs ?? tool.pairs, 2, async () => {
    const before = await window();
    const on = await tool.during(target, settings, async () => {
      await sleep(ATTACH_SETTLE_MS);
      return [await window(), await window()];
    });
    await sleep(ATTACH_SETTLE_MS);
    const off = [before, await window()];
    return { ratio: ratioOf({ on, off }), off };
  });
}

async function measureRound(watched, other, tool, settings, measure) {
  const window = (twin) => twin.working(() => measure(twin, TWIN_WINDOW_MS, tool));
  return tool.during(watched, settings, async () => {
    for (const endMs = performance.now() + TWIN_WARM_UP_MS; performance.now() < endMs; ) {
      await window(watched);
      await window(other);
    }
    const round = { on: [], off: [] };
    while (round.on.length < TWIN_ROUND_PAIRS) {
      round.on.push(await window(watched));
      round.off.push(await window(other));
    }
    return round;
  });
}

/**
 * Two copies of a program take turns on one core, and the tool stays attached to one of them: far
 * faster than attaching. A block has a round on each, which cancels what sets the copies apart.
 */
function compareTwins([first, second], tool, settings, measure) {
  return inBlocks(settings.pairs ?? tool.pairs, 2 * TWIN_ROUND_PAIRS, async () => {
    const rounds = [
      await measureRound(first, second, tool, settings, measure),
      await measureRound(second, first, tool, settings, measure),
    ];
    return {
      ratio: Math.sqrt(ratioOf(rounds[0]) * ratioOf(rounds[1])),
      off: rounds.flatMap(({ off }) => off),
    };
  });
}

/** By the fastest way that suits the tool. */
function compare(twins, tool, settings, measure) {
  if (!tool.inside) return compareTwins(twins, tool, settings, measure);
  return twins[0].working(() => compareByAttaching(twins[0], tool, settings, measure));
}

module.exports = { compare };
