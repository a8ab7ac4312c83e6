// Keeps every core busy, as other services do during an incident.
'use strict';

const fs = require('node:fs');

const { Child } = require('../support');

// In case nothing ends them.
const CPU_SECONDS_MAX = 120;

function allowedCpus() {
  const [, list] = fs.readFileSync('/proc/self/status', 'utf8').match(/^Cpus_allowed_list:\s*(\S+)/m);
  return list.split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

/** Gives the result of `work`, which runs beside one endless loop on each CPU. */
async function besideHogs(work) {
  const bounded = ['setpriv', '--pdeathsig', 'KILL', 'prlimit', `--cpu=${CPU_SECONDS_MAX}`, '--core=0'];
  const hogs = allowedCpus().map(
    (cpu) => new Child([...bounded, 'taskset', '-c', cpu, 'sh', '-c', 'echo ready; while :; do :; done']),
  );
  try {
    await Promise.all(hogs.map((hog) => hog.waitForLine(/^ready/)));
    return await work();
  } finally {
    await Promise.all(hogs.map((hog) => hog.kill()));
  }
}

module.exports = { besideHogs };
