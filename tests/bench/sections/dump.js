// How soon `loopscope dump` answers on a stuck process.
'use strict';

const { runLoopscope, withTarget } = require('../../support');
const { onTargetCore } = require('../cores');
const { median } = require('../statistics');

const stuck = require.resolve('../workloads/stuck');

const HEAPS_MB = { 'Small heap': 0, '1 GB heap': 1024 };
const RUN_COUNT = 20;

async function timeDump(pid) {
  const startMs = performance.now();
  const { stdout, stderr } = await runLoopscope(['dump', pid]);
  if (!stdout.includes(stuck)) throw new Error(`dump named no line of the program: ${stderr}`);
  return performance.now() - startMs;
}

async function dump({ version, pairs: runCount = RUN_COUNT }) {
  const options = { version, wrapper: onTargetCore, flags: ['--max-old-space-size=4096'] };
  const rows = [];
  for (const [title, heapMb] of Object.entries(HEAPS_MB)) {
    const timesMs = [];
    await withTarget(stuck, { ...options, args: [heapMb] }, async ({ pid }) => {
      while (timesMs.length < runCount) timesMs.push(await timeDump(pid));
    });
    const figures = [median(timesMs), Math.max(...timesMs)];
    rows.push([title, ...figures.map((ms) => `${Math.round(ms)} ms`)]);
  }
  return {
    heading: '`loopscope dump` on an endless loop',
    note: `From its start to its exit, in ${runCount} runs.`,
    columns: ['Target', 'Median', 'Worst'],
    rows,
  };
}

module.exports = { sections: { dump } };
