// The benchmark's tables. Each section gives { heading, note, columns, rows }.
'use strict';

const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { threadsOf } = require('../cores');
const { compare } = require('../paired');
const { mean, median } = require('../statistics');
const { tools, underLoopscope } = require('../tools');
const { ask, withBusyTarget, withIdleTarget, workloads } = require('../workloads');

const LARGE_HEAP_MB = 1024;
const START_COUNT = 5;
const FOOTPRINT_WINDOW_MS = 10_000;
const STALL_PAIRS = 12;
// Gives each stall a turn of its own.
const STALL_PAUSE_MS = 20;

const percent = (share) => (share * 100).toFixed(1).replace('-0.0', '0.0');
const interval = (value, low, high) => `${percent(value)}% (${percent(low)} to ${percent(high)})`;
const asLoss = ({ value, low, high }) => interval(1 - value, 1 - high, 1 - low);
const asGain = ({ value, low, high }) => interval(value - 1, low - 1, high - 1);
const toolTitles = (settings) => settings.tools.map((name) => tools[name].title);
const meanOff = (results, field) => mean(results.flatMap(({ off }) => off.map((one) => one[field])));

async function compareTools(target, settings, measure) {
  const results = [];
  for (const name of settings.tools) {
    console.error(`  ${tools[name].title}`);
    results.push(await compare(target, tools[name], settings, measure));
  }
  return results;
}

/** Work a second by the target's own count and clock, and the share of the time that it ran. */
async function measureWindow(target, windowMs) {
  const start = await ask(target, 'mark');
  await sleep(windowMs);
  const end = await ask(target, 'mark');
  const elapsedMs = end.nowMs - start.nowMs;
  return {
    value: ((end.count - start.count) * 1000) / elapsedMs,
    busy: (end.cpuMs - start.cpuMs) / elapsedMs,
  };
}

async function throughput(settings) {
  const rows = [];
  for (const workload of settings.workloads.map((name) => workloads[name])) {
    console.error(workload.title);
    const results = await withBusyTarget(workload, settings.version, (target) =>
      compareTools(target, settings, () => measureWindow(target, settings.windowMs)),
    );
    rows.push([
      workload.title,
      Math.round(meanOff(results, 'value')).toLocaleString('en-US'),
      `${percent(meanOff(results, 'busy'))}%`,
      ...results.map(({ ratio }) => asLoss(ratio)),
    ]);
  }
  const pairs = settings.tools.map((name) => `${name} ${settings.pairs ?? tools[name].pairs}`);
  return {
    heading: 'Throughput lost',
    note: `With 95% confidence intervals. Pairs of ${settings.windowMs} ms windows: ${pairs.join(', ')}.`,
    columns: ['Workload', 'Requests or turns a second', 'Loop on CPU', ...toolTitles(settings)],
    rows,
  };
}

async function stall(settings) {
  const pairs = settings.pairs ?? STALL_PAIRS;
  const results = await withIdleTarget(0, settings.version, (target) =>
    compareTools(target, { ...settings, pairs }, async () => {
      await sleep(STALL_PAUSE_MS);
      return { value: (await ask(target, 'stall')).durationMs };
    }),
  );
  const length = `${Math.round(meanOff(results, 'value'))} ms`;
  return {
    heading: 'How much longer a stall gets',
    note: `With 95% confidence intervals, from ${pairs} pairs.`,
    columns: ['Stall of fixed work', ...toolTitles(settings)],
    rows: [[length, ...results.map(({ ratio }) => asGain(ratio))]],
  };
}

function peakRss({ process: { pid } }) {
  const kilobytes = fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/^VmHWM:\s*(\d+)/m)[1];
  return `${(kilobytes / 1024).toFixed(1)} MB`;
}

function cpuMsOf({ process: { pid } }) {
  const runNs = (tid) => Number.parseInt(fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`), 10);
  return threadsOf(pid).reduce((sum, tid) => sum + runNs(tid), 0) / 1e6;
}

/** loopscope's start, memory and CPU, while `activity` goes on in the target. */
async function measureFootprint(target, settings, activity) {
  const startsMs = [];
  while (startsMs.length < START_COUNT) {
    const startMs = performance.now();
    startsMs.push(await underLoopscope(target, settings, () => performance.now() - startMs));
  }
  const start = `${Math.round(median(startsMs))} ms (${Math.round(Math.max(...startsMs))})`;
  return underLoopscope(target, settings, async (loopscope) => {
    const before = { nowMs: performance.now(), cpuMs: cpuMsOf(loopscope) };
    await activity();
    const share = (cpuMsOf(loopscope) - before.cpuMs) / (performance.now() - before.nowMs);
    return [start, peakRss(loopscope), `${(share * 100).toFixed(2)}%`];
  });
}

async function footprint(settings) {
  const stalling = (heapMb) =>
    withIdleTarget(heapMb, settings.version, (target) =>
      measureFootprint(target, settings, async () => {
        for (const endMs = performance.now() + FOOTPRINT_WINDOW_MS / 2; performance.now() < endMs; ) {
          await ask(target, 'stall');
          await sleep(STALL_PAUSE_MS);
        }
      }),
    );
  const serving = await withBusyTarget(workloads.express, settings.version, (target) =>
    measureFootprint(target, settings, () => sleep(FOOTPRINT_WINDOW_MS)),
  );
  return {
    heading: "loopscope's own footprint",
    note: `The start is the median (and worst) of ${START_COUNT}. CPU is counted from then on.`,
    columns: ['Target', 'Start to "Watching"', 'Peak RSS', 'Share of a core'],
    rows: [
      ['Saturated Express service', ...serving],
      ['Stall after stall, small heap', ...(await stalling(0))],
      ['Stall after stall, 1 GB heap', ...(await stalling(LARGE_HEAP_MB))],
    ],
  };
}

module.exports = { sections: { throughput, stall, footprint } };
