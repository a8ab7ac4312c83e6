// Watches the clock on command, and answers with the gaps in which its thread was stopped.
'use strict';

const fs = require('node:fs');

const { acceptCommands } = require('./counter');

const GAP_MIN_MS = 0.01;
const durationMs = Number(process.argv[2]);

/** A stop is a voluntary switch; a preemption or an interrupt is not. */
function stopCount() {
  const status = fs.readFileSync('/proc/thread-self/status', 'latin1');
  return Number(status.match(/^voluntary_ctxt_switches:\s*(\d+)/m)[1]);
}

function gaps() {
  const stopsUs = [];
  let count = stopCount();
  for (let lastMs = performance.now(), endMs = lastMs + durationMs; lastMs < endMs; ) {
    const gapMs = performance.now() - lastMs;
    lastMs += gapMs;
    if (gapMs < GAP_MIN_MS) continue;
    const before = count;
    count = stopCount();
    if (count > before) stopsUs.push(gapMs * 1000);
    lastMs = performance.now();
  }
  return { stopsUs };
}

acceptCommands({}, { gaps });
