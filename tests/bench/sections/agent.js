// What `loopscope agent` takes for many mostly idle processes, of every Node major.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { Cgroup, startLoopscope, startTarget, versions } = require('../../support');
const { metricsUrlOf, scrape, sumOf } = require('../../support/metrics');
const { onTargetCore } = require('../cores');
const { memoryOf } = require('../own-cost');

const PROCESS_COUNT = 50;
const SERVICE_COUNT = 10;
const REQUEST_INTERVAL_MS = 1000;
const SCRAPE_INTERVAL_MS = 15_000;
const WARM_UP_MS = 20_000;
const WINDOW_MS = 60_000;

const program = path.join(__dirname, '..', 'workloads', 'quiet.js');

/** A script that runs the program. Its name becomes that of the service. */
function programOfService(dir, index) {
  const script = path.join(dir, `service-${index % SERVICE_COUNT}.js`);
  if (!fs.existsSync(script)) fs.writeFileSync(script, `require(${JSON.stringify(program)});`);
  return script;
}

async function startServices(dir, group, targets) {
  for (let index = 0; index < PROCESS_COUNT; index++) {
    const version = versions.latest[index % versions.latest.length];
    const script = programOfService(dir, index);
    targets.push(await startTarget(script, { version, wrapper: onTargetCore }));
    group.add(targets.at(-1).pid);
  }
}

/** Gives each target one request an interval, in turn, until the result is called. */
function keepAsking(targets) {
  let turn = 0;
  const ask = () => scrape(`http://127.0.0.1:${targets[turn++ % targets.length].ready.port}/`);
  const timer = setInterval(() => ask().catch(() => {}), REQUEST_INTERVAL_MS / targets.length);
  return () => clearInterval(timer);
}

function bytesIn(dir) {
  const recordings = fs.readdirSync(dir).map((name) => path.join(dir, name));
  const files = recordings.flatMap((at) => fs.readdirSync(at).map((name) => path.join(at, name)));
  return files.reduce((sum, file) => sum + fs.statSync(file).size, 0);
}

/** By the kernel's clock of the whole process, which also counts the threads that have ended. */
async function shareWhileScraped(url) {
  const read = async () => ({
    cpuMs: sumOf(await scrape(url), 'own_cpu_seconds_total') * 1000,
    nowMs: performance.now(),
  });
  const first = await read();
  let last = first;
  while (last.nowMs < first.nowMs + WINDOW_MS) last = await sleep(SCRAPE_INTERVAL_MS).then(read);
  return `${(((last.cpuMs - first.cpuMs) / (last.nowMs - first.nowMs)) * 100).toFixed(2)}%`;
}

async function measure(group, output, { loopscopeArgs }) {
  const args = ['agent', '--cgroup', group.dir, '-o', output, '--metrics', 0, ...loopscopeArgs];
  const startMs = performance.now();
  const agent = startLoopscope(args);
  try {
    const url = await metricsUrlOf(agent);
    const line = await agent.watching();
    if (!line.startsWith(`Watching ${PROCESS_COUNT} `)) throw agent.failure('missed a process');
    const start = `${((performance.now() - startMs) / 1000).toFixed(1)} s`;
    await sleep(WARM_UP_MS);
    const bytesBefore = bytesIn(output);
    const share = await shareWhileScraped(url);
    const megabytesPerHour = ((bytesIn(output) - bytesBefore) / 2 ** 20) * (3_600_000 / WINDOW_MS);
    const memory = memoryOf(agent, 'VmHWM');
    const stopMs = performance.now();
    if ((await agent.interrupt()).status !== 0) throw agent.failure('failed');
    const stop = `${((performance.now() - stopMs) / 1000).toFixed(2)} s`;
    return [start, share, memory, `${megabytesPerHour.toFixed(0)} MB`, stop];
  } finally {
    await agent.kill();
  }
}

async function agent(settings) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-'));
  const group = new Cgroup('freezer');
  const targets = [];
  const rows = [];
  let stopAsking;
  try {
    await startServices(dir, group, targets);
    rows.push(['A timer a second', ...(await measure(group, path.join(dir, 'idle'), settings))]);
    stopAsking = keepAsking(targets);
    const serving = await measure(group, path.join(dir, 'serving'), settings);
    rows.push(['A timer and a request a second', ...serving]);
  } finally {
    stopAsking?.();
    await Promise.all(targets.map((target) => target.kill()));
    await group.remove();
    fs.rmSync(dir, { recursive: true });
  }
  return {
    heading: 'The agent',
    note:
      `${PROCESS_COUNT} processes of ${SERVICE_COUNT} services in one cgroup, on Node ` +
      `${versions.latest.join(', ')}. The metrics are scraped every ${SCRAPE_INTERVAL_MS / 1000} s. ` +
      `The share is over ${WINDOW_MS / 1000} s, after ${WARM_UP_MS / 1000} s.`,
    columns: ['Each process has', 'Start', 'Share of a core', 'Peak RSS', 'Disk an hour', 'Stop'],
    rows,
  };
}

module.exports = { sections: { agent } };
