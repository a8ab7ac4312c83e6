// The target's side of a test in which one process stalls in many ways, one after another.
'use strict';

const { cpuMs, onGo, timed } = require('./program');

/** Repeats `work` for this much time on a CPU, so that load on the machine takes no samples away. */
function compute(work, durationMs = 120) {
  const endMs = cpuMs() + durationMs;
  do work();
  while (cpuMs() < endMs);
}

/** Each "go" gives every step a turn of its own. "done" has their names, in the order of the spans. */
function stepsOnGo(steps) {
  onGo(async () => {
    for (const step of Object.values(steps)) await timed(step);
    return { steps: Object.keys(steps) };
  });
}

module.exports = { compute, stepsOnGo };
