// What a recording takes on disk, and how fast a long one is reported.
// BENCH_RECORDING_MB=400 gives a quick and rough run; below that, a tenth is not read by summaries.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const { loopscopePath, startLoopscope, unlessGone } = require('../../support');
const { onBothCores } = require('../cores');
const { median } = require('../statistics');
const { ask, withBusyTarget, withIdleTarget, workloads } = require('../workloads');

const LARGE_MB = Number(process.env.BENCH_RECORDING_MB ?? 2000);
const STALL_EVERY_S = 20;
const SOURCE_STALLS = LARGE_MB >= 1000 ? 3 : 1;
const SOURCE_S = SOURCE_STALLS * STALL_EVERY_S;
const REPEATS = 3;
const RSS_POLL_MS = 10;
const PATIENCE_MS = 600_000;

const megabytesIn = (dir) =>
  fs.readdirSync(dir).reduce((sum, name) => sum + fs.statSync(path.join(dir, name)).size, 0) / 1e6;

/** One recording of a saturated service, and of a second process that stalls now and then. */
function recordSource(dir, { version, loopscopeArgs }, stalls = SOURCE_STALLS) {
  return withIdleTarget(0, version, (staller) =>
    withBusyTarget(workloads.express, version, async (service) => {
      const options = ['-o', dir, '--json', '-d', stalls * STALL_EVERY_S, ...loopscopeArgs];
      const recorder = startLoopscope(['record', service.pid, staller.pid, ...options]);
      try {
        await recorder.watching();
        for (let stall = 0; stall < stalls; stall++) {
          await ask(staller, 'stall');
          await sleep(STALL_EVERY_S * 1000);
        }
        await recorder.report();
      } finally {
        await recorder.kill();
      }
    }),
  );
}

/** `sizes` has the megabytes for each folder to make. */
function grow(scratch, source, sizes) {
  const program = path.join(path.dirname(loopscopePath), 'bench', 'grow_recording');
  execFileSync(program, [source, path.join(scratch, 'grown'), ...sizes.flat().map(String)]);
}

async function timeReport(args) {
  const startMs = performance.now();
  const reporter = startLoopscope(['report', '--json', ...args]);
  let peakMb = 0;
  const poll = setInterval(() => {
    const status = unlessGone(() => fs.readFileSync(`/proc/${reporter.process.pid}/status`, 'utf8'));
    peakMb = Math.max(peakMb, (status?.match(/^VmHWM:\s*(\d+)/m)?.[1] ?? 0) / 1000);
  }, RSS_POLL_MS);
  await reporter.wait({ timeoutMs: PATIENCE_MS }).finally(() => clearInterval(poll));
  const seconds = (performance.now() - startMs) / 1000;
  return { seconds, peakMb, report: await reporter.report() };
}

async function measure(...args) {
  const runs = [];
  while (runs.length < REPEATS) runs.push(await timeReport(args));
  return {
    seconds: median(runs.map((run) => run.seconds)),
    peakMb: Math.max(...runs.map((run) => run.peakMb)),
    report: runs[0].report,
  };
}

const cost = ({ seconds, peakMb }) => `${seconds.toFixed(2)} s in ${Math.round(peakMb)} MB`;

function wholeRow(title, dir, result) {
  const megabytes = megabytesIn(dir);
  const hours = (result.report.window.durationMs / 3.6e6).toFixed(1);
  const stallCount = result.report.stalls.length + result.report.omitted.stalls;
  return [
    `${title}: ${Math.round(megabytes)} MB, ${hours} hours, ${stallCount} stalls`,
    `${cost(result)}, ${Math.round(megabytes / result.seconds)} MB/s`,
  ];
}

async function hourRow(dir, file) {
  const result = await onBothCores(() => measure(dir, '--from', '-1h', '--html', file));
  const pageMb = (fs.statSync(file).size / 1e6).toFixed(1);
  return ['Every event of an hour, with `--html`, on two cores', `${cost(result)}; the page has ${pageMb} MB`];
}

async function measureAll(scratch, settings) {
  const [source, large, small] = ['source', 'large', 'small'].map((name) => path.join(scratch, name));
  await recordSource(source, settings);
  grow(scratch, source, [
    [large, LARGE_MB],
    [small, Math.ceil(LARGE_MB / 10)],
  ]);
  const whole = await measure(large);
  const tenth = await measure(small);
  const ratios = [whole.seconds / tenth.seconds, megabytesIn(large) / megabytesIn(small)];
  return [
    ['Recording', `${((megabytesIn(source) * 60) / SOURCE_S).toFixed(2)} MB a minute`],
    wholeRow('The whole report', large, whole),
    wholeRow('The same on a tenth', small, tenth),
    ['Scaling', `${ratios[0].toFixed(1)} times as long for ${ratios[1].toFixed(1)} times the data`],
    ['A minute at the end of a shard', cost(await measure(large, '--from', '-61s', '--to', '-1s'))],
    await hourRow(large, path.join(scratch, 'hour.html')),
  ];
}

async function recordings(settings) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-'));
  try {
    return {
      heading: 'Recordings',
      note:
        `A saturated Express service, and a process that stalls every ${STALL_EVERY_S} s, were ` +
        `recorded for ${SOURCE_S} s. The long recordings repeat those events, and are in the page ` +
        'cache. Megabytes are millions of bytes on disk, compressed; a whole report reads only ' +
        "the shards' summaries, and takes longer the more stalls they hold. Memory is the peak RSS.",
      columns: ['What', 'Result'],
      rows: await measureAll(scratch, settings),
    };
  } finally {
    fs.rmSync(scratch, { recursive: true });
  }
}

module.exports = { grow, recordSource, sections: { recordings } };
