// Plays one incident under loopscope.
//
// An incident's stage may have these hooks, each of which is given the scene:
//   beforeStart   may change scene.script, and scene.options (those of startTarget)
//   beforeAttach  scene.target is ready
//   during        loopscope is attached; gives what was measured. By default the program runs once
// and `exitStatus`, where loopscope is to end by itself. The scene also has `dir`, the target's own
// working directory, and `defer`, which takes clean-up to be run in reverse order.
'use strict';

const fs = require('node:fs');

const { loadMode, loopscopeWrapper, targetWrapper } = require('../accuracy/modes');
const { majorOf, startLoopscope, startTarget, unlessGone } = require('../support');
const { judge, longest } = require('./judge');
const { programPath } = require('./stages');

// On a disk, where /tmp may be in memory: some incidents need real I/O.
const SCRATCH_PREFIX = '/var/tmp/loopscope-incident-';
// The death signal ends a program that is stuck for good even if the tests are killed.
const TARGET_WRAPPER = ['setpriv', '--pdeathsig', 'KILL'];
// Other load would spoil the timing.
const FAVOURED = ['nice', '-n', '-10'];
const ATTEMPTS = 3;
const DISTURBED_SHARE = 0.15;
const DISTURBED_MS = 40;
const DISTURBED_BY_DESIGN = ['cpu-starved', 'cpu-throttled'];

/** Why an incident cannot run on this version or machine; false if it can. */
function whyNot(incident, version, mode) {
  if (majorOf(version) < incident.since) return `its API came with Node ${incident.since}`;
  return incident.unavailable || mode?.unavailable || mode?.skips[incident.name] || false;
}

/** The kernel's own account of how long the main thread has been runnable without a CPU. */
function runQueueMs(pid) {
  const schedstat = unlessGone(() => fs.readFileSync(`/proc/${pid}/schedstat`, 'utf8'));
  return schedstat?.split(' ')[1] / 1e6;
}

async function watch(scene, stage, mode) {
  const { target, defer } = scene;
  const command = mode.recordTo ? ['record', '-o', mode.recordTo] : [];
  if (mode.recordTo) fs.rmSync(mode.recordTo, { recursive: true, force: true });
  const args = [...command, ...(await mode.aim(target)), '--json', '-d', 60, ...mode.args];
  const loopscope = startLoopscope(args, { wrapper: loopscopeWrapper(mode, target) });
  defer(() => loopscope.kill());
  const queuedBeforeMs = runQueueMs(target.pid);
  await loopscope.watching();
  const measured = await (stage.during ? stage.during(scene) : target.run());
  if (!stage.exitStatus) await loopscope.interrupt();
  let report = await loopscope.report(stage.exitStatus);
  if (mode.recordTo) report = await startLoopscope(['report', mode.recordTo, '--json']).report();
  return { report, measured, queuedMs: runQueueMs(target.pid) - queuedBeforeMs || 0 };
}

async function play(incident, version, mode) {
  const { program, flags = [], args, stage = {} } = incident;
  const dir = fs.mkdtempSync(SCRATCH_PREFIX);
  const cleanups = [() => fs.rmSync(dir, { recursive: true })];
  const scene = {
    dir,
    script: programPath(`${program}.js`),
    options: {
      version,
      flags: [...flags, ...mode.targetFlags],
      args,
      cwd: dir,
      env: { TARGET_MAKES_UP_FOR_LOAD: mode.besideHogs ? '1' : undefined },
      wrapper: [...TARGET_WRAPPER, ...(mode.besideHogs ? [] : FAVOURED), ...targetWrapper(mode)],
    },
    defer: (cleanup) => cleanups.unshift(cleanup),
  };
  try {
    if (mode.uid !== undefined) fs.chownSync(dir, mode.uid, mode.uid);
    await stage.beforeStart?.(scene);
    scene.target = await startTarget(scene.script, scene.options);
    scene.defer(() => scene.target.kill());
    await stage.beforeAttach?.(scene);
    return await watch(scene, stage, mode);
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

function wasDisturbed(incident, { measured, queuedMs }) {
  if (DISTURBED_BY_DESIGN.includes(incident.evidence?.machineCause ?? incident.cause)) return false;
  const span = longest(measured.spans);
  return queuedMs > (span ? DISTURBED_SHARE * span.durationMs : DISTURBED_MS);
}

/**
 * Gives { checks, attempts, report, measured }; judge.js describes the checks. A run that misses is
 * repeated only if the kernel says that other load held the target up, which changes the answer.
 * ../accuracy/modes.js describes the mode. With `recordTo`, a folder, the report is made from a
 * recording, which stays there.
 */
async function runIncident(incident, version, mode = loadMode('ebpf')) {
  for (let attempts = 1; ; attempts++) {
    const outcome = await play(incident, version, mode);
    const checks = judge(incident, outcome, mode);
    const isLast = attempts === ATTEMPTS || mode.besideHogs;
    if (checks.every(({ ok }) => ok) || isLast || !wasDisturbed(incident, outcome)) {
      return { checks, attempts, ...outcome };
    }
  }
}

module.exports = { runIncident, whyNot };
