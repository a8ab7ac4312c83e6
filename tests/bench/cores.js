// Keeps the target on one core, and the benchmark, the load and the tool on another.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');

function allowedCores() {
  const list = fs.readFileSync('/proc/self/status', 'utf8').match(/^Cpus_allowed_list:\s*(.*)/m)[1];
  return list.split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
}

const [toolCore, targetCore] = allowedCores();
const onTargetCore = ['taskset', '--cpu-list', targetCore];

const threadsOf = (pid) => fs.readdirSync(`/proc/${pid}/task`);

/** The threads and processes that these threads start will follow them. */
function moveToToolCore(tids) {
  if (targetCore === undefined) throw new Error('the benchmark needs two cores');
  for (const tid of tids) execFileSync('taskset', ['--pid', '--cpu-list', toolCore, tid]);
}

/** What the action starts may run on either core. */
async function onBothCores(action) {
  execFileSync('taskset', ['--pid', '--cpu-list', `${toolCore},${targetCore}`, process.pid]);
  try {
    return await action();
  } finally {
    moveToToolCore([process.pid]);
  }
}

module.exports = { moveToToolCore, onBothCores, onTargetCore, threadsOf };
