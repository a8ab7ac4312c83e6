// The commands that look at a whole host, on 50 processes and on 500, in a pid namespace of their own.
'use strict';

const { execFileSync } = require('node:child_process');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { startTarget } = require('../../support');
const { metricsUrlOf, scrape } = require('../../support/metrics');
const { startServer } = require('../../support/served');
const { onBothCores } = require('../cores');
const { cpuSeconds, peakMbOf, sideBySide, timeAction, timeCommand, withScratch } = require('../timed');

const COUNTS = [50, 500];
const STARTED_AT_ONCE = 10;
// V8 shrinks the heap of a process that has been idle for 8 s, which keeps the cores busy.
const SETTLE_MS = 12_000;
const WINDOW_S = 10;
const PATIENCE_MS = 120_000;
const IN_OWN_PIDS = ['--pid', '--kill-child', '--mount-proc'];

const program = path.join(__dirname, '..', 'workloads', 'quiet.js');

async function timeAgent(output, count, costs) {
  const args = ['agent', '--all', '-o', output, '--metrics', 0];
  costs['`agent`: all of that'] = await timeCommand(args, async (agent) => {
    const { pid } = agent.process;
    let url, line;
    const start = await timeAction(async () => {
      url = await metricsUrlOf(agent);
      line = await agent.waitForLine(/^Watching /, { fd: 2, timeoutMs: PATIENCE_MS });
    });
    if (Number(line.split(' ')[1]) < count) throw agent.failure('missed a process');
    const cpu = cpuSeconds(pid);
    costs['`agent`: the start'] = { ...start, cpu, peakMb: peakMbOf(pid) };
    await sleep(WINDOW_S * 1000);
    costs[`\`agent\`: the next ${WINDOW_S} s`] = { cpu: cpuSeconds(pid) - cpu, peakMb: peakMbOf(pid) };
    costs['`agent`: a scrape'] = await timeAction(() => scrape(url));
    costs['`agent`: the stop'] = await timeAction(() => agent.interrupt());
  });
}

async function timeHost(output, count) {
  const costs = { '`ps`': await timeCommand(['ps']), '`doctor`': await timeCommand(['doctor']) };
  await timeAgent(output, count, costs);
  const server = await startServer(output);
  try {
    costs['`serve`: the findings of all'] = await timeAction(() => server.listing());
  } finally {
    await server.kill();
  }
  for (const cost of Object.values(costs)) delete cost.loopscope;
  return costs;
}

/** As the first process of the namespace, whose end is that of all the others. */
async function timeHosts(scratch, version) {
  const results = [];
  let started = 0;
  for (const count of COUNTS) {
    for (; started < count; started += STARTED_AT_ONCE) {
      await Promise.all(Array.from({ length: STARTED_AT_ONCE }, () => startTarget(program, { version })));
    }
    await sleep(SETTLE_MS);
    results.push(await timeHost(path.join(scratch, `of-${count}`), count));
  }
  return results;
}

function fleet({ version }) {
  return withScratch(async (scratch) => {
    const args = [...IN_OWN_PIDS, process.execPath, __filename, scratch, version];
    const json = await onBothCores(() => execFileSync('unshare', args, { encoding: 'utf8' }));
    return {
      heading: 'A host with many processes',
      note: 'Each has a timer a second. Memory is the peak RSS.',
      columns: ['Command or page', ...COUNTS.map((count) => `${count} processes`)],
      rows: sideBySide(...JSON.parse(json)),
    };
  });
}

if (require.main === module && process.pid === 1) {
  timeHosts(...process.argv.slice(2)).then((results) => {
    process.stdout.write(JSON.stringify(results), () => process.exit());
  });
}

module.exports = { sections: { fleet } };
