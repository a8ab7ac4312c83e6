// loopscope's own start, memory and CPU.
'use strict';

const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { cpuMsOf, memoryOf, shareOfCore } = require('../own-cost');
const { median } = require('../statistics');
const { underLoopscope } = require('../tools');
const { ask, withBusyTarget, withIdleTarget, workloads } = require('../workloads');

const LARGE_HEAP_MB = 1024;
const START_COUNT = 9;
const WARM_UP_MS = 3000;
const WINDOW_MS = 10_000;
const STALL_PAUSE_MS = 20;
const SOAK_MINUTES = 20;
const SOAK_READINGS = 10;

/** `activity(durationMs)` keeps the target at work. */
async function measureFootprint(target, settings, activity) {
  const startsMs = [];
  while (startsMs.length < START_COUNT) {
    const startMs = performance.now();
    startsMs.push(await underLoopscope(target, settings, () => performance.now() - startMs));
  }
  const start = `${Math.round(median(startsMs))} ms (${Math.round(Math.max(...startsMs))})`;
  return underLoopscope(target, settings, async (loopscope) => {
    await activity(WARM_UP_MS);
    const warmUp = `${Math.round(cpuMsOf(loopscope))} ms`;
    const share = await shareOfCore(loopscope, () => activity(WINDOW_MS));
    return [start, warmUp, share, memoryOf(loopscope, 'VmHWM')];
  });
}

async function keepStalling(target, durationMs) {
  for (const endMs = performance.now() + durationMs; performance.now() < endMs; ) {
    await ask(target, 'stall');
    await sleep(STALL_PAUSE_MS);
  }
}

async function footprint(settings) {
  const stalling = (heapMb) =>
    withIdleTarget(heapMb, settings.version, (target) =>
      measureFootprint(target, settings, (durationMs) => keepStalling(target, durationMs)),
    );
  const serving = await withBusyTarget(workloads.express, settings.version, (target) =>
    measureFootprint(target, settings, sleep),
  );
  return {
    heading: "loopscope's own footprint",
    note: `The start, until it samples and says "Watching", is the median (and worst) of ${START_COUNT}.`,
    columns: ['Target', 'Start', 'CPU in the first 3 s', 'Share of a core after', 'Peak RSS'],
    rows: [
      ['Saturated Express service', ...serving],
      ['Stall after stall, small heap', ...(await stalling(0))],
      ['Stall after stall, 1 GB heap', ...(await stalling(LARGE_HEAP_MB))],
    ],
  };
}

async function soak({ minutes = SOAK_MINUTES, ...settings }) {
  const rows = [];
  await withBusyTarget(workloads.express, settings.version, (target) =>
    underLoopscope(target, settings, async (loopscope) => {
      while (rows.length < SOAK_READINGS) {
        const share = await shareOfCore(loopscope, () => sleep((minutes * 60_000) / SOAK_READINGS));
        const descriptors = fs.readdirSync(`/proc/${loopscope.process.pid}/fd`).length;
        const minute = ((rows.length + 1) * minutes) / SOAK_READINGS;
        rows.push([minute, memoryOf(loopscope, 'VmRSS'), descriptors, share]);
      }
    }),
  );
  return {
    heading: 'Soak',
    note: 'One run on the saturated Express service.',
    columns: ['Minute', 'RSS', 'Descriptors', 'Share of a core'],
    rows,
  };
}

module.exports = { sections: { footprint, soak } };
