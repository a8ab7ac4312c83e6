// What a tool costs the host's other processes.
'use strict';

const { Child } = require('../../support');
const { cProgram } = require('../../support/c-program');
const { onTargetCore } = require('../cores');
const { compareByWallClock } = require('./peers');
const { asLoss } = require('../statistics');
const { tools } = require('../tools');
const { withIdleTarget } = require('../workloads');

const KINDS = { syscalls: 'A loop of system calls', 'ping-pong': 'A pipe ping-pong on one core' };
const TOOLS = ['none', 'loopscope', 'perf99', 'perf-host'];
const PAIRS = 8;
const WINDOW_MS = 300;

async function measure(kind) {
  const binary = cProgram(require.resolve('../workloads/bystander.c'));
  const { stdout } = await new Child([...onTargetCore, binary, kind, WINDOW_MS]).wait();
  return Math.log(Number(stdout));
}

async function bystanders({ pairs = PAIRS, ...settings }) {
  const chosen = TOOLS.filter((name) => settings.tools.includes(name));
  const rows = [];
  await withIdleTarget(0, settings.version, async (target) => {
    for (const [kind, title] of Object.entries(KINDS)) {
      const ratios = await compareByWallClock(chosen, { ...settings, pairs, target }, () => measure(kind));
      rows.push([title, ...ratios.map(asLoss)]);
    }
  });
  return {
    heading: 'Throughput lost by other processes',
    note: `While the tool watches an idle target. With 95% confidence intervals, from ${pairs} pairs.`,
    columns: ['Process', ...chosen.map((name) => tools[name].title)],
    rows,
  };
}

module.exports = { sections: { bystanders } };
