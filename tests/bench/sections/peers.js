// loopscope beside the profilers that people leave running, by two methods. A shared machine's speed
// swings by far more than the costs sought, and each method has its own way to cancel that.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { asLoss, meanRatio, trimmedMean } = require('../statistics');
const { tools } = require('../tools');
const { measureThroughput, withBusyTarget, withTwins, workloads } = require('../workloads');

const PEERS = ['none', 'loopscope', 'requests', 'perf99', 'perf-host', 'datadog'];
// A tool's first moments go into reading symbols, and into finding its pace.
const SETTLE_MS = 1000;
// Every context switch costs more until a second after the last perf event on a thread has gone.
const COOL_MS = 1100;
// Long enough to hold several samples of any tool, so that trimming does not cut out its cost.
const WINDOW_MS = 125;
const TWIN_WINDOWS = 10;
const TWIN_BLOCKS = 5;
const WALL_WINDOWS = 4;
const WALL_BLOCKS = 6;

const peersOf = (settings) => PEERS.filter((name) => settings.tools.includes(name));
const settle = (tool) => sleep(tool === tools.none ? 0 : SETTLE_MS);

async function repeat(cnt, action) {
  const results = [];
  while (results.length < cnt) results.push(await action());
  return results;
}

const logRate = async (target, neverStops) =>
  Math.log((await measureThroughput(target, WINDOW_MS, { neverStops })).value);

function twinRound(tool, settings, watched, other) {
  return tool.during(watched, settings, async () => {
    await settle(tool);
    const logs = await repeat(TWIN_WINDOWS, async () => {
      const [on, off] = await Promise.all([logRate(watched, true), logRate(other, true)]);
      return on - off;
    });
    return trimmedMean(logs);
  });
}

/** A round on each twin cancels what sets them apart. */
async function compareSideBySide(tool, settings, [first, second]) {
  const ratios = await repeat(Math.max(4, settings.pairs ?? TWIN_BLOCKS), async () => {
    const one = await twinRound(tool, settings, first, second);
    return Math.exp((one + (await twinRound(tool, settings, second, first))) / 2);
  });
  return meanRatio(ratios);
}

/** The tools take turns, and each is set against the detached time just before and just after. */
async function compareByWallClock(names, settings, measureLog) {
  const ratios = names.map(() => []);
  let before = await measureLog();
  await repeat(Math.max(4, settings.pairs ?? WALL_BLOCKS), async () => {
    for (const [index, name] of names.entries()) {
      const on = await tools[name].during(settings.target, settings, () => settle(tools[name]).then(measureLog));
      if (name === 'perf99') await sleep(COOL_MS);
      const after = await measureLog();
      ratios[index].push(Math.exp(on - (before + after) / 2));
      before = after;
    }
  });
  return ratios.map(meanRatio);
}

async function tabulate(settings, names, measureRow) {
  const rows = [];
  for (const workload of settings.workloads.map((name) => workloads[name])) {
    rows.push([workload.title, ...(await measureRow(workload)).map(asLoss)]);
    console.error(`  ${rows.at(-1).join(' | ')}`);
  }
  return { columns: ['Workload', ...names.map((name) => tools[name].title)], rows };
}

async function twins(settings) {
  const names = peersOf(settings).filter((name) => !tools[name].wholeHost);
  const measureRow = (workload) =>
    withTwins(
      (use) => withBusyTarget(workload, settings.version, use),
      async (pair) => {
        const results = [];
        for (const name of names) results.push(await compareSideBySide(tools[name], settings, pair));
        return results;
      },
    );
  return {
    heading: 'Throughput lost, by twins',
    note:
      'Two copies share a core, and the tool watches one. Work a second of CPU time, with 95% confidence ' +
      'intervals. What a tool costs the whole host is not seen.',
    ...(await tabulate(settings, names, measureRow)),
  };
}

async function wall(settings) {
  const names = peersOf(settings);
  const measureRow = (workload) =>
    withBusyTarget(workload, settings.version, (target) =>
      compareByWallClock(names, { ...settings, target }, async () =>
        trimmedMean(await repeat(WALL_WINDOWS, () => logRate(target, false))),
      ),
    );
  return {
    heading: 'Throughput lost, by the wall clock',
    note: 'Attached against detached, with 95% confidence intervals. What the client loses is included.',
    ...(await tabulate(settings, names, measureRow)),
  };
}

module.exports = { compareByWallClock, compareSideBySide, sections: { twins, wall } };
