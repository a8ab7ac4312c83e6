// Runs the end-to-end files as e2e/schedule.js says, and ends with the counts of them all.
//
//   --meanwhile TARGETS  made at idle priority beside the timed files, which leave a core free most
//                        of the time. Only for work with no tight time limit: builds, fuzzers and linters
//   --then TARGETS       made beside the untimed files
'use strict';

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const os = require('node:os');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { pipeline } = require('node:stream/promises');
const { run } = require('node:test');
const { spec } = require('node:test/reporters');
const { parseArgs } = require('node:util');

const { idleFiles, timedFiles, untimedFiles } = require('./e2e/schedule');

const FAILURE_LENGTH = 400;

const counts = { tests: 0, suites: 0, pass: 0, fail: 0, cancelled: 0, skipped: 0, todo: 0 };
const failures = [];
const msByFile = new Map();

/** With the start of its error, since the end of a long log may be all that is read. */
function describeFailure({ name, details: { error } }) {
  const message = String(error.cause?.message ?? error.message);
  return `${name}: ${message.replace(/\s+/g, ' ').slice(0, FAILURE_LENGTH)}`;
}

/** Passes a run's events on, but for its counts, which are added to `counts`. */
async function* takeCounts(events) {
  for await (const event of events) {
    const { type, data } = event;
    const [name, count] = type === 'test:diagnostic' && data.nesting === 0 ? data.message.split(' ') : [];
    if (type === 'test:fail') failures.push(describeFailure(data));
    if (/^test:(pass|fail)$/.test(type) && data.nesting === 0) msByFile.set(data.file, (msByFile.get(data.file) ?? 0) + data.details.duration_ms);
    if (Object.hasOwn(counts, name)) counts[name] += Number(count);
    else yield event;
  }
}

async function runFiles(files, concurrency) {
  await pipeline(run({ files, concurrency }), takeCounts, new spec(), process.stdout, { end: false });
  const times = [...msByFile].sort(([, a], [, b]) => b - a).map(([file, ms]) => `${path.basename(file ?? '', '.test.js')} ${Math.round(ms / 1000)}`);
  console.log(`These files ended at ${Math.round(process.uptime())} s. Their seconds: ${times.join(', ')}`);
  msByFile.clear();
}

/** Gives the output. A command that fails counts as a failed test. */
async function runCommand(title, argv) {
  const child = spawn('sh', ['-c', 'exec "$@" 2>&1', 'sh', ...argv], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [output, [status]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  if (status !== 0) {
    failures.push(`${title}: ${output.slice(-FAILURE_LENGTH)}`);
    counts.tests++;
    counts.fail++;
  }
  return `${output}${title}: ended at ${Math.round(process.uptime())} s\n`;
}

async function make(targets, wrapper = []) {
  return targets ? runCommand(`make ${targets}`, [...wrapper, 'make', '--silent', '--keep-going', ...targets.split(' ')]) : '';
}

async function runIdleWork(targets) {
  const wrapper = ['chrt', '--idle', '0'];
  const made = await make(targets, wrapper);
  return made + (await runCommand('the idle files', [...wrapper, process.execPath, '--test', '--test-reporter=spec', ...idleFiles]));
}

async function main({ meanwhile, then }) {
  const idleWork = runIdleWork(meanwhile);
  await runFiles(timedFiles, 1);
  process.stdout.write(await idleWork);
  const otherWork = make(then);
  await runFiles(untimedFiles, os.availableParallelism());
  process.stdout.write(await otherWork);

  for (const failure of failures) console.log(`✖ ${failure}`);
  for (const [name, count] of Object.entries(counts)) console.log(`ℹ ${name} ${count}`);
  console.log(`ℹ duration_ms ${Math.round(performance.now())}`);
  process.exitCode = failures.length > 0 || counts.pass === 0 ? 1 : 0;
}

main(parseArgs({ options: { meanwhile: { type: 'string' }, then: { type: 'string' } } }).values);
