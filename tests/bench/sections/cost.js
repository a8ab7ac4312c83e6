// What each tool costs its target. A section gives { heading, note, columns, rows }.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { compare } = require('../paired');
const { asGain, asLoss, mean } = require('../statistics');
const { tools } = require('../tools');
const {
  ask,
  measureThroughput,
  withIdleTarget,
  withPausedTarget,
  withTwins,
  workloads,
} = require('../workloads');

// Gives each stall a turn of its own.
const STALL_PAUSE_MS = 10;
const STALL_PAIRS_MAX = 160;

const toolTitles = (settings) => settings.tools.map((name) => tools[name].title);
const meanOff = (results, field) => mean(results.flatMap(({ off }) => off.map((one) => one[field])));
const describePairs = (settings, results) =>
  settings.tools.map((name, index) => `${name} ${results[index].pairs}`).join(', ');

async function compareTools(twins, settings, measure, mostPairs = Infinity) {
  const results = [];
  for (const tool of settings.tools.map((name) => tools[name])) {
    const pairs = settings.pairs ?? Math.min(tool.pairs, mostPairs);
    results.push(await compare(twins, tool, { ...settings, pairs }, measure));
    console.error(`  ${tool.title}: ${asGain(results.at(-1).ratio)}`);
  }
  return results;
}

async function throughput(settings) {
  const rows = [];
  let results;
  for (const workload of settings.workloads.map((name) => workloads[name])) {
    console.error(workload.title);
    results = await withTwins(
      (use) => withPausedTarget(workload, settings.version, use),
      (twins) => compareTools(twins, settings, measureThroughput),
    );
    rows.push([
      workload.title,
      Math.round(meanOff(results, 'rate')).toLocaleString('en-US'),
      ...results.map(({ ratio }) => asLoss(ratio)),
    ]);
  }
  return {
    heading: 'Throughput lost',
    note: `With 95% confidence intervals. Pairs of windows: ${describePairs(settings, results)}.`,
    columns: ['Workload', 'Requests or turns a second',  ...toolTitles(settings)],
    rows,
  };
}

async function measureStall(target) {
  await sleep(STALL_PAUSE_MS);
  return { value: (await ask(target, 'stall')).durationMs };
}

async function stall(settings) {
  const results = await withTwins(
    (use) => withIdleTarget(0, settings.version, use),
    (twins) => compareTools(twins, settings, measureStall, STALL_PAIRS_MAX),
  );
  const length = `${Math.round(meanOff(results, 'value'))} ms`;
  return {
    heading: 'How much longer a stall gets',
    note: `With 95% confidence intervals. Pairs of stalls: ${describePairs(settings, results)}.`,
    columns: ['Stall of fixed work', ...toolTitles(settings)],
    rows: [[length, ...results.map(({ ratio }) => asGain(ratio))]],
  };
}

module.exports = { sections: { throughput, stall } };
