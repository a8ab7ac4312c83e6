// What a tool costs the host's other processes.
'use strict';

const { Child } = require('../../support');
const { cProgram } = require('../../support/c-program');
const { onTargetCore } = require('../cores');
const { compareByAttaching } = require('../paired');
const { asLoss, mean } = require('../statistics');
const { tools } = require('../tools');
const { withIdleTarget } = require('../workloads');

const KINDS = { syscalls: 'A loop of system calls', 'ping-pong': 'A pipe ping-pong on one core' };
const TOOLS = ['none', 'loopscope', 'perf'];
const PAIRS = 80;
const WINDOW_MS = 60;

async function measure(kind) {
  const binary = cProgram(require.resolve('../workloads/bystander.c'));
  const { stdout } = await new Child([...onTargetCore, binary, kind, WINDOW_MS]).wait();
  return { value: Number(stdout) };
}

async function bystanders({ pairs = PAIRS, ...settings }) {
  const chosen = TOOLS.filter((name) => settings.tools.includes(name)).map((name) => tools[name]);
  const rows = [];
  await withIdleTarget(0, settings.version, async (target) => {
    for (const [kind, title] of Object.entries(KINDS)) {
      const results = [];
      for (const tool of chosen) {
        results.push(await compareByAttaching(target, tool, { ...settings, pairs }, () => measure(kind)));
      }
      const rate = mean(results.flatMap(({ off }) => off.map(({ value }) => value)));
      const losses = results.map(({ ratio }) => asLoss(ratio));
      rows.push([title, Math.round(rate).toLocaleString('en-US'), ...losses]);
    }
  });
  return {
    heading: 'Throughput lost by other processes',
    note: `While the tool watches an idle target. With 95% confidence intervals, from ${pairs} pairs.`,
    columns: ['Process', 'Rounds a second', ...chosen.map(({ title }) => title)],
    rows,
  };
}

module.exports = { sections: { bystanders } };
