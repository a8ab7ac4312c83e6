// `loopscope top` in a terminal, on a host of its own with one process and with fifty.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { loopscopePath, startTarget } = require('../../support');
const { openTerminal, until } = require('../../support/terminal');
const { onBothCores } = require('../cores');
const { cpuSeconds, peakMbOf, timeAction } = require('../timed');

const COUNTS = [1, 50];
// V8 shrinks the heap of a process that has been idle for 8 s, which keeps the cores busy.
const SETTLE_MS = 12_000;
const WINDOW_S = 20;

const program = path.join(__dirname, '..', 'workloads', 'quiet.js');

async function measure(terminal, count) {
  const start = await timeAction(async () => {
    await terminal.run('clear; "$LOOPSCOPE" top');
    await terminal.shows(new RegExp(`^${count} process(?!.*more to come)`, 'm'));
  });
  const [pid] = terminal.pidsOf('loopscope');
  await sleep(SETTLE_MS);
  const before = cpuSeconds(pid);
  await sleep(WINDOW_S * 1000);
  const percent = (100 * (cpuSeconds(pid) - before)) / WINDOW_S;
  const row = [count, `${start.seconds.toFixed(1)} s`, `${percent.toFixed(1)}%`, `${Math.round(peakMbOf(pid))} MB`];
  await terminal.press('q');
  await until(() => fs.existsSync(`/proc/${pid}`), (exists) => !exists);
  return row;
}

function top({ version }) {
  return onBothCores(async () => {
    const cleanups = [];
    const rows = [];
    try {
      const owner = { after: (cleanup) => cleanups.unshift(cleanup) };
      const terminal = await openTerminal(owner, { width: 160, height: 60, env: { LOOPSCOPE: loopscopePath } });
      let started = 0;
      for (const count of COUNTS) {
        for (; started < count; started++) {
          const target = await startTarget(program, { version, wrapper: terminal.enter });
          owner.after(() => target.kill());
        }
        rows.push(await measure(terminal, count));
      }
    } finally {
      for (const cleanup of cleanups) await cleanup();
    }
    return {
      heading: '`top` in a terminal',
      note: `Each process has a timer a second. CPU is of one core, over ${WINDOW_S} s.`,
      columns: ['Processes', 'All are shown after', 'CPU', 'Peak RSS'],
      rows,
    };
  });
}

module.exports = { sections: { top } };
