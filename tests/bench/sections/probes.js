// A check on the throughput figures: how often each hook runs, times what one run costs.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { Child, resolveVersion, unlessGone } = require('../../support');
const { cProgram } = require('../../support/c-program');
const { compare } = require('../paired');
const { mean, percent } = require('../statistics');
const { tools, underLoopscope } = require('../tools');
const {
  measureThroughput,
  withBusyTarget,
  withPausedTarget,
  withTwins,
  workloads,
} = require('../workloads');

const AMPLIFIED_RATE_HZ = 5000;
const AMPLIFIED_PAIRS = 160;
const WARM_UP_MS = 1500;
const WINDOW_MS = 4000;

const HOOKS = {
  tick: /^on_tick$/,
  uprobe: /^on_(poll|gc_|full_gc)/,
  scheduler: /^on_(switch|wakeup)$/,
};

function amplified(workload, version, settings, loopscopeArgs) {
  const own = { ...settings, pairs: AMPLIFIED_PAIRS, loopscopeArgs };
  return withTwins(
    (use) => withPausedTarget(workload, version, use),
    (twins) => compare(twins, tools.loopscope, own, measureThroughput),
  );
}

/** In seconds, traps and cache misses included: each is made so frequent that its loss is plain. */
async function measureUnitCosts(settings) {
  const rateArgs = ['--sample-rate', AMPLIFIED_RATE_HZ];
  const ticked = await amplified(workloads.express, settings.version, settings, rateArgs);
  // Node 18 keeps the probe on every poll.
  const probed = await amplified(workloads.spin, resolveVersion('18'), settings, []);
  const pollsPerS = mean(probed.off.map(({ value }) => value));
  return {
    tick: (1 - ticked.ratio.value) / AMPLIFIED_RATE_HZ,
    uprobe: (1 / probed.ratio.value - 1) / pollsPerS,
  };
}

function programsOf(pid) {
  const ids = fs.readdirSync(`/proc/${pid}/fdinfo`).map((fd) => {
    const text = unlessGone(() => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8'));
    return Number(text?.match(/^prog_id:\s*(\d+)/m)?.[1]);
  });
  const all = JSON.parse(execFileSync('/usr/sbin/bpftool', ['--json', 'prog', 'show']));
  return all.filter(({ id }) => ids.includes(id));
}

/** For each kind of hook, its runs and its seconds, a second. */
async function countRuns({ process: { pid } }) {
  await sleep(WARM_UP_MS);
  const counting = new Child([cProgram(require.resolve('../count-bpf-runs.c'))]);
  await counting.waitForLine(/counting/);
  const startMs = performance.now();
  await sleep(WINDOW_MS);
  await counting.kill();
  const elapsedS = (performance.now() - startMs) / 1000;
  const programs = programsOf(pid);
  const rate = (pattern, field) =>
    programs.reduce((sum, one) => sum + (pattern.test(one.name) ? (one[field] ?? 0) : 0), 0) /
    elapsedS;
  return Object.fromEntries(
    Object.entries(HOOKS).map(([kind, pattern]) => [
      kind,
      { runs: rate(pattern, 'run_cnt'), seconds: rate(pattern, 'run_time_ns') / 1e9 },
    ]),
  );
}

async function probes(settings) {
  const cost = await measureUnitCosts(settings);
  const rows = [];
  for (const workload of settings.workloads.map((name) => workloads[name])) {
    const { tick, uprobe, scheduler } = await withBusyTarget(workload, settings.version, (target) =>
      underLoopscope(target, settings, countRuns),
    );
    const share = tick.runs * cost.tick + uprobe.runs * cost.uprobe + scheduler.seconds;
    rows.push([
      workload.title,
      ...[tick, uprobe, scheduler].map(({ runs }) => Math.round(runs).toLocaleString('en-US')),
      `${percent(scheduler.seconds)}%`,
      `${percent(share)}%`,
    ]);
  }
  const micro = (seconds) => `${(seconds * 1e6).toFixed(1)} µs`;
  return {
    heading: 'Hooks run, times their cost',
    note: `Runs a second. A tick costs ${micro(cost.tick)} and a uprobe ${micro(cost.uprobe)}. The scheduler hooks are timed by the kernel, on all cores.`,
    columns: ['Workload', 'Ticks', 'Uprobes', 'Scheduler hooks', 'Their time', 'Loss expected'],
    rows,
  };
}

module.exports = { sections: { probes } };
