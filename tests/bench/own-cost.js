// The memory and CPU time of a running loopscope.
'use strict';

const fs = require('node:fs');

const { threadsOf } = require('./cores');

function memoryOf({ process: { pid } }, field) {
  const status = fs.readFileSync(`/proc/${pid}/status`, 'utf8');
  return `${(status.match(`\n${field}:\\s*(\\d+)`)[1] / 1024).toFixed(1)} MB`;
}

function cpuMsOf({ process: { pid } }) {
  const runNs = (tid) => Number.parseInt(fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`), 10);
  return threadsOf(pid).reduce((sum, tid) => sum + runNs(tid), 0) / 1e6;
}

async function shareOfCore(loopscope, activity) {
  const before = { nowMs: performance.now(), cpuMs: cpuMsOf(loopscope) };
  await activity();
  const share = (cpuMsOf(loopscope) - before.cpuMs) / (performance.now() - before.nowMs);
  return `${(share * 100).toFixed(2)}%`;
}

module.exports = { cpuMsOf, memoryOf, shareOfCore };
