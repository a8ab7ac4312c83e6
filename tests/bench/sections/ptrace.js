// How long the ptrace engine's stops are, by the target's own clock.
'use strict';

const path = require('node:path');

const { withTarget } = require('../../support');
const { onTargetCore } = require('../cores');
const { tools } = require('../tools');
const { ask } = require('../workloads');

const STALL_MS = 250;
const STALL_COUNT = 24;
const script = path.join(__dirname, '..', 'workloads', 'gaps.js');

async function feelStops(target, stallCount) {
  const stopsUs = [];
  for (let stall = 0; stall < stallCount; stall++) stopsUs.push(...(await ask(target, 'gaps')).stopsUs);
  return stopsUs.sort((a, b) => a - b);
}

function describe(tool, stopsUs) {
  const at = (share) => stopsUs[Math.ceil(share * stopsUs.length) - 1];
  const lengths = [0.5, 0.99, 1].map((share) => (at(share) ? `${Math.round(at(share))} µs` : '-'));
  return [tool.title, stopsUs.length, ...lengths];
}

async function stops(settings) {
  const stallCount = settings.pairs ?? STALL_COUNT;
  // Waiting for V8's helper threads would look like a stop.
  const flags = ['--single-threaded'];
  const options = { version: settings.version, flags, wrapper: onTargetCore, args: [STALL_MS] };
  const rows = await withTarget(script, options, async (target) => {
    const measure = async (tool) =>
      describe(tool, await tool.during(target, settings, () => feelStops(target, stallCount)));
    await feelStops(target, 2);
    return [await measure(tools.stops), await measure(tools.ptrace)];
  });
  return {
    heading: 'Stops of the ptrace engine',
    note: `As the target feels them, during ${stallCount} stalls of ${STALL_MS} ms.`,
    columns: ['Tool', 'Stops', 'Median', '99th percentile', 'Worst'],
    rows,
  };
}

module.exports = { sections: { stops } };
