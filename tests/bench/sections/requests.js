// How often a stall's route is named, and how soon one trace among a million is found.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { play, runsOn, serviceNames } = require('../../frameworks/play');
const { runLoopscope, startLoopscope, versions } = require('../../support');
const { WebClient, blameUnderLoad, blockingCalls } = require('../../support/web-client');
const { median } = require('../statistics');
const { ask, withBusyTarget, workloads } = require('../workloads');

const ROUNDS = 4;
const PTRACE = ['--engine', 'ptrace'];
// The arguments of the service, and those of loopscope.
const WAYS = {
  Default: [[], []],
  '`--requests`': [[], ['--requests']],
  ptrace: [[], PTRACE],
  '`--requests` and the SDK': [['sdk'], ['--requests']],
};
const TRACE_COUNT = 1_000_000;
const LOOKUP_COUNT = 20;

async function collectBlames(more, flags) {
  const all = [];
  for (const version of versions.latest) {
    for (const framework of ['express', 'fastify']) {
      const args = [framework, ...more];
      all.push(...(await blameUnderLoad({ version, args, flags, lines: blockingCalls, rounds: ROUNDS })).blames);
    }
  }
  return all;
}

function score(blames) {
  const right = blames.filter(({ route, named }) => named === route).length;
  const wrong = blames.filter(({ route, named }) => named !== null && named !== route).length;
  return `${right} of ${blames.length} right, ${wrong} wrong`;
}

async function blame() {
  const ways = [];
  for (const way of Object.values(WAYS)) ways.push(await collectBlames(...way));
  const row = (title, wanted) => [title, ...ways.map((blames) => score(blames.filter(wanted)))];
  const routes = [...new Set(ways[0].map(({ route }) => route))].filter(Boolean);
  return {
    heading: 'Stalls whose route is named',
    note: 'Express and Fastify on each Node major, with six other requests in flight.',
    columns: ['The route that blocks', ...Object.keys(WAYS)],
    rows: [
      ...routes.map((name) => row(`\`${name}\``, ({ route }) => route === name)),
      row('All of these', ({ route }) => route !== null),
      row("A job that is no request's", ({ route }) => route === null),
    ],
  };
}

async function playEverywhere(args) {
  const all = [];
  for (const version of versions.latest) {
    const names = serviceNames.filter((name) => runsOn(name, version));
    all.push(...(await play(names, { version, args })).map((one) => ({ ...one, version })));
  }
  return all;
}

async function frameworks() {
  const ways = [await playEverywhere([]), await playEverywhere(PTRACE)];
  const misses = ways.flat().filter(({ allowed, named }) => !allowed.includes(named));
  const scoreOf = (played) => {
    const missed = played.filter((one) => misses.includes(one));
    return `${played.length - missed.length} of ${played.length} right, ${missed.filter(({ named }) => named).length} wrong`;
  };
  const listed = misses.map(({ service, line, version, named }) => `${service}, ${line}, ${version}: ${named}`);
  return {
    heading: 'Stalls whose request or unit of work is named',
    note: `The cases of tests/frameworks/services on each Node major. Missed: ${listed.join('; ') || 'none'}.`,
    columns: ['Service', 'Default', 'ptrace'],
    rows: serviceNames.map((name) => [name, ...ways.map((all) => scoreOf(all.filter(({ service }) => service === name)))]),
  };
}

/** Keeps every request of a saturated server. Gives ids from all over the recording. */
async function recordMany(target, dir) {
  const recorder = startLoopscope(['record', target.pid, '--requests', '--slow', 0, '-j', '-o', dir]);
  const client = new WebClient(target.ready.port);
  const ids = [];
  try {
    await recorder.watching();
    const start = (await ask(target, 'mark')).count;
    while (ids.length < LOOKUP_COUNT) {
      const { traceId } = await client.call('GET /needle');
      const count = (await ask(target, 'mark')).count - start;
      if (count >= ((ids.length + 1) * TRACE_COUNT) / LOOKUP_COUNT) ids.push(traceId);
    }
    await recorder.interrupt();
    return { ids, totals: (await recorder.report()).requestTotals };
  } finally {
    client.agent.destroy();
    await recorder.kill();
  }
}

async function timeLookup(dir, id) {
  const startMs = performance.now();
  const { stdout, stderr } = await runLoopscope(['trace', dir, id]);
  if (!stdout.includes('/needle')) throw new Error(`trace did not find ${id}: ${stderr}`);
  return performance.now() - startMs;
}

async function trace({ version }) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-'));
  try {
    const { ids, totals } = await withBusyTarget(workloads.http, version, (target) => recordMany(target, dir));
    const sizes = fs.readdirSync(dir).map((name) => fs.statSync(path.join(dir, name)).size);
    const timesMs = [];
    for (const id of ids) timesMs.push(await timeLookup(dir, id));
    const megabytes = Math.round(sizes.reduce((sum, size) => sum + size) / 1e6);
    return {
      heading: '`loopscope trace` on a recording of real requests',
      note: `From its start to its exit, for ${ids.length} ids. Requests lost: ${totals.lost}.`,
      columns: ['Requests kept', 'Recording', 'Median', 'Worst'],
      rows: [
        [
          totals.count.toLocaleString('en-US'),
          `${megabytes} MB in ${sizes.length} shards`,
          ...[median(timesMs), Math.max(...timesMs)].map((ms) => `${Math.round(ms)} ms`),
        ],
      ],
    };
  } finally {
    fs.rmSync(dir, { recursive: true });
  }
}

module.exports = { sections: { blame, frameworks, trace } };
