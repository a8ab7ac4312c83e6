// How soon `loopscope dump` answers, on a stuck process and on a hung service.
'use strict';

const { startLoopscope, withTarget } = require('../../support');
const { onTargetCore } = require('../cores');
const { median } = require('../statistics');

const stuck = require.resolve('../workloads/stuck');
const hung = require.resolve('../workloads/hung');

// What the stacks must hold, and what the rest must.
const WORKLOADS = {
  'An endless loop': [stuck, /^ +spin\s/, () => /spin/],
  'A hung service': [hung, /idle in its event loop/, ({ requestCount }) => new RegExp(`${requestCount} × findOrder`)],
};
const HEAPS_MB = { 'small heap': 0, '1 GB heap': 1024 };
const RUN_COUNT = 20;

async function timeDump(pid, inStacks, inAll) {
  const startMs = performance.now();
  const loopscope = startLoopscope(['dump', pid]);
  await loopscope.waitForLine(inStacks);
  const stacksMs = performance.now() - startMs;
  const { stdout, stderr } = await loopscope.wait();
  if (!inAll.test(stdout)) throw new Error(`dump printed nothing like ${inAll}: ${stdout}${stderr}`);
  return [stacksMs, performance.now() - startMs];
}

async function dump({ version, pairs: runCount = RUN_COUNT }) {
  const options = { version, wrapper: onTargetCore, flags: ['--max-old-space-size=4096'] };
  const rows = [];
  for (const [workload, [program, inStacks, inAll]] of Object.entries(WORKLOADS)) {
    for (const [heap, heapMb] of Object.entries(HEAPS_MB)) {
      const runs = [];
      await withTarget(program, { ...options, args: [heapMb] }, async ({ pid, ready }) => {
        while (runs.length < runCount) runs.push(await timeDump(pid, inStacks, inAll(ready)));
      });
      const figures = [0, 1].map((part) => runs.map((run) => run[part])).flatMap((timesMs) => [median(timesMs), Math.max(...timesMs)]);
      rows.push([`${workload}, ${heap}`, ...figures.map((ms) => `${Math.round(ms)} ms`)]);
    }
  }
  return {
    heading: '`loopscope dump`',
    note: `From its start until it has printed the stacks, and until its exit, in ${runCount} runs.`,
    columns: ['Target', 'Stacks, median', 'Worst', 'All, median', 'Worst'],
    rows,
  };
}

module.exports = { sections: { dump } };
