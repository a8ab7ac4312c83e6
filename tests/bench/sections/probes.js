// Costs too small for a throughput figure: the kernel times loopscope's hooks, and perf's samples are
// made so frequent that their loss is plain.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { Child, unlessGone } = require('../../support');
const { cProgram } = require('../../support/c-program');
const { asLoss, percent } = require('../statistics');
const { perfAt, underLoopscope } = require('../tools');
const { withBusyTarget, withTwins, workloads } = require('../workloads');
const { compareSideBySide } = require('./peers');

const PERF_HZ = 99;
const AMPLIFICATION = 40;
const WARM_UP_MS = 1500;
const WINDOW_MS = 4000;

const HOOKS = {
  tick: /^on_tick$/,
  uprobe: /^on_(poll|gc_|full_gc)/,
  scheduler: /^on_(switch|wakeup)$/,
};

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

/** What perf costs for each sleep is divided away too, so this is a lower bound. */
async function perfSamplesRatio(workload, settings) {
  const amplified = { during: perfAt(PERF_HZ * AMPLIFICATION) };
  const ratio = await withTwins(
    (use) => withBusyTarget(workload, settings.version, use),
    (twins) => compareSideBySide(amplified, { ...settings, pairs: 4 }, twins),
  );
  return Object.fromEntries(Object.entries(ratio).map(([key, value]) => [key, 1 - (1 - value) / AMPLIFICATION]));
}

async function probes(settings) {
  const rows = [];
  for (const workload of settings.workloads.map((name) => workloads[name])) {
    const hooks = await withBusyTarget(workload, settings.version, (target) =>
      underLoopscope(target, settings, countRuns),
    );
    const describe = ({ runs, seconds }) => `${Math.round(runs).toLocaleString('en-US')}; ${percent(seconds, 3)}%`;
    const perfLoss = asLoss(await perfSamplesRatio(workload, settings));
    rows.push([workload.title, ...Object.values(hooks).map(describe), perfLoss]);
  }
  return {
    heading: 'Time in hooks',
    note: "Runs a second, and their share of a core, on all cores. A uprobe's trap and a burst's interrupts are not included. While the scheduler hooks are attached, the timers' program also runs at each switch.",
    columns: ['Workload', 'Timers', 'Uprobes', 'Scheduler hooks', `perf's samples at ${PERF_HZ} Hz`],
    rows,
  };
}

module.exports = { sections: { probes } };
