// Runs in the guest of arm64.test.js, as root, and leaves what it saw in /out/seen, as JSON.
// Its argument is JSON: a recording of another machine, versions of Node, programs that stall, and unit tests.
// Starting a process costs seconds here, so each target plays several programs in turn.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const { programOf } = require('../../leaks/judge');
const { observe, startLoopscope, withTarget } = require('../../support');

// loopscope shares the one slow CPU, and may take 400 ms of it as it meets its first stall.
const STALL_MS = 800;

const { foreignRecording, versions, stallPrograms, unitTests } = JSON.parse(process.argv[2]);
const requestPrograms = [require.resolve('./slow-request'), require.resolve('./h2-cache')];

const ask = (...args) => startLoopscope([...args, '--json']).report();

function nextProgram(target) {
  process.kill(target.pid, 'SIGUSR2');
  return target.message('ready');
}

function withPrograms(version, args, use) {
  const cwd = fs.mkdtempSync('/tmp/target-');
  const options = { version, args, cwd, env: { TARGET_STALL_MS: STALL_MS }, wrapper: ['nice', '-n', '-10'] };
  return withTarget(require.resolve('./medley'), options, use);
}

/** Gives what each of the next `count` programs measured. */
async function play(target, count) {
  const measured = [await target.run()];
  while (measured.length < count) {
    await nextProgram(target);
    measured.push(await target.run());
  }
  return measured;
}

async function record(target) {
  const dir = `/tmp/recording-${target.pid}`;
  const args = ['--engine', 'ebpf', '--requests', '--slow', 200, '--io-threshold', 200];
  const recorder = startLoopscope(['record', target.pid, '-o', dir, '--json', ...args]);
  await recorder.watching();
  const measured = await play(target, stallPrograms.length + requestPrograms.length);
  const { stderr } = await recorder.interrupt();
  await recorder.report();
  const files = fs.readdirSync(dir).map((name) => [name, fs.readFileSync(path.join(dir, name), 'base64')]);
  return { measured, stderr, files, report: await ask('report', dir) };
}

async function examine(version) {
  const ptrace = await withPrograms(version, stallPrograms, (target) =>
    observe(target, { args: ['--engine', 'ptrace'], during: () => play(target, stallPrograms.length) }),
  );
  return withPrograms(version, [...stallPrograms, ...requestPrograms, programOf('sessions.js')], async (target) => {
    const ebpf = await record(target);
    const dump = await ask('dump', target.pid);
    await nextProgram(target);
    return { ptrace, ebpf, dump, heap: await ask('heap', target.pid, '-d', 3) };
  });
}

async function main() {
  const seen = { foreignReport: await ask('report', foreignRecording) };
  for (const name of unitTests) seen[name] = spawnSync(name, { encoding: 'utf8' });
  for (const version of versions) seen[version] = await examine(version);
  fs.writeFileSync('/out/seen', JSON.stringify(seen));
}

main();
