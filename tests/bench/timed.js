// The time and memory of one command, and tables that set a small input beside a tenfold one.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { startLoopscope, unlessGone } = require('../support');

const POLL_MS = 5;
const PATIENCE_MS = 600_000;
const TICKS_PER_S = 100;

/** Seconds that a process has run, or with `ofChildren` those that it has waited for. */
function cpuSeconds(pid, { ofChildren = false } = {}) {
  const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  const [user, system] = fields.slice(ofChildren ? 13 : 11);
  return (Number(user) + Number(system)) / TICKS_PER_S;
}

function peakMbOf(pid) {
  const status = unlessGone(() => fs.readFileSync(`/proc/${pid}/status`, 'utf8'));
  return (status?.match(/^VmHWM:\s*(\d+)/m)?.[1] ?? 0) / 1000;
}

/** Runs loopscope to its end. `during` gets it meanwhile, and has to make it end. */
async function timeCommand(args, during = () => {}) {
  const start = { ms: performance.now(), cpu: cpuSeconds('self', { ofChildren: true }) };
  const loopscope = startLoopscope(args);
  let peakMb = 0;
  const poll = setInterval(() => (peakMb = Math.max(peakMb, peakMbOf(loopscope.process.pid))), POLL_MS);
  try {
    await during(loopscope);
    const { status } = await loopscope.wait({ timeoutMs: PATIENCE_MS });
    if (status !== 0) throw loopscope.failure('failed');
  } finally {
    clearInterval(poll);
    await loopscope.kill();
  }
  const cpu = cpuSeconds('self', { ofChildren: true }) - start.cpu;
  return { seconds: (performance.now() - start.ms) / 1000, cpu, peakMb, loopscope };
}

/** The wall-clock time of an action. */
async function timeAction(action) {
  const startMs = performance.now();
  await action();
  return { seconds: (performance.now() - startMs) / 1000 };
}

/** Any of the three may be missing. */
function describeCost({ seconds, cpu, peakMb }) {
  return [
    seconds !== undefined && `${seconds.toFixed(2)} s`,
    cpu !== undefined && `${cpu.toFixed(2)} s of CPU`,
    peakMb && `${Math.round(peakMb)} MB`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** Each argument has costs by title. */
const sideBySide = (small, large) =>
  Object.keys(small).map((title) => [title, describeCost(small[title]), describeCost(large[title])]);

async function withScratch(use) {
  const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-bench-')));
  try {
    return await use(scratch);
  } finally {
    fs.rmSync(scratch, { recursive: true });
  }
}

module.exports = { cpuSeconds, describeCost, peakMbOf, sideBySide, timeAction, timeCommand, withScratch };
