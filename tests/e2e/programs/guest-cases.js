// guest-cases.js rights|old: runs in the guest of kernel.test.js, as root, and leaves what
// it saw in /out/seen, as JSON.
// One unprivileged target plays all the incidents, and one run of the eBPF engine watches them.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const { setTimeout: sleep } = require('node:timers/promises');

const { describeMiss, judge } = require('../../incidents/judge');
const stages = require('../../incidents/stages');
const { incidents } = require('../../incidents/table');
const support = require('../../support');
const { after, nextStall, summaryOf } = require('../../support/deployed');
const { asOwner, setKernel } = require('./guest-tools');

const { Cgroup, observe, overlapMs, runLoopscope, stallDuring, startLoopscope, withTarget } = support;

// Under emulation, the few calls around the measured work take up to hundreds of milliseconds.
const MODE = { toleranceMs: 600, blindSpots: [] };
const STALL_MS = 2000;
const FROZEN_MS = 700;
// Against 100 for loopscope, with which it shares the one CPU.
const TARGET_WEIGHT = 1000;
const QUOTA = { quotaMs: 25, periodMs: 100 };
const HIDE_USERCOPY_FIX = `
  grep -F -A 1 -e copy_from_user_nofault -e check_object_size -e check_heap_object -e find_vmap_area \\
    /proc/kallsyms >/tmp/kallsyms
  mount --bind /tmp/kallsyms /proc/kallsyms`;
const THREE_QUOTAS = `
  mkdir -p slice/pod/app
  for dir in . slice slice/pod; do echo +cpu >$dir/cgroup.subtree_control; done
  echo 40000 50000 >slice/cpu.max
  echo 50000 200000 >slice/pod/cpu.max
  echo 30000 50000 >slice/pod/app/cpu.max`;

const named = (name) => incidents.find((one) => one.name === name);
const child = named('exec-sync');
const computing = named('one-costly-line');
const throttled = { cause: 'cpu-throttled', evidence: QUOTA, toleranceMs: STALL_MS };
const stuck = named('already-stuck-in-syscall');

function verdict(incident, report, measured) {
  const checks = judge(incident, { report, measured }, MODE);
  const misses = checks.filter(({ ok }) => !ok).map(describeMiss);
  return { engine: report.engine, lostEvents: report.quality.lostEvents, misses };
}

function nextProgram(target) {
  process.kill(target.pid, 'SIGUSR2');
  return target.message('ready');
}

async function askAs(wrapper, { pid }) {
  const [run, doctor] = await Promise.all([
    runLoopscope([pid, '--json', '-d', 0.1], { wrapper }),
    runLoopscope(['doctor', pid, '--json'], { wrapper }),
  ]);
  return { run, doctor: JSON.parse(doctor.stdout) };
}

/**
 * No mirror has a kernel with the usercopy deadlock any more. Left out of kallsyms, the function
 * that its fix calls seems not to be called, and all else is the real kernel's code.
 */
async function askWithoutUsercopyFix(target) {
  if (!os.release().startsWith('6.1.')) return null;
  execFileSync('sh', ['-ec', HIDE_USERCOPY_FIX]);
  const answers = await askAs([], target);
  execFileSync('umount', ['/proc/kallsyms']);
  return answers;
}

/** The ptrace engine takes much of the one emulated CPU, so this stall has no clear cause. */
async function traceComputing(target) {
  const { report, measured } = await observe(target, { wrapper: asOwner('sys_ptrace') });
  const { stack } = stallDuring(report, measured.spans[0]);
  return { engine: report.engine, functions: stack.map(({ functionName }) => functionName) };
}

async function traceStuck(target) {
  const { during } = stuck.stage;
  const { report, measured } = await observe(target, { wrapper: asOwner('sys_ptrace'), during });
  return verdict(stuck, report, measured);
}

/** Waits for the stall to be printed, since loopscope falls behind while the target computes. */
async function runOnce(target, loopscope) {
  const measured = await target.run();
  const [span] = measured.spans;
  await nextStall(loopscope, (stall) => !stall.ongoing && overlapMs(stall, span) > 0);
  return measured;
}

async function playAll(target) {
  const cgroup = new Cgroup('cpu');
  fs.writeFileSync(`${cgroup.dir}/cpu.weight`, String(TARGET_WEIGHT));
  cgroup.setQuota(QUOTA.quotaMs, QUOTA.periodMs);
  cgroup.add(target.pid);
  const loopscope = startLoopscope([target.pid, '--watch', '--json', '-d', 600]);
  await loopscope.watching();

  const measured = { throttled: await runOnce(target, loopscope) };
  fs.writeFileSync(`${cgroup.dir}/cpu.max`, 'max');
  // Where there are several, so that loopscope's timers and buffers on another CPU are used too.
  execFileSync('taskset', ['-p', (1 << (os.cpus().length - 1)).toString(16), String(target.pid)]);
  measured.computing = await runOnce(target, loopscope);
  await nextProgram(target);
  measured.child = await runOnce(target, loopscope);
  await nextProgram(target);
  measured.stuck = await stages.neverEnds.during({ target });

  const report = summaryOf((await loopscope.interrupt()).stdout);
  const played = Object.entries({ child, computing, throttled, stuck });
  return Object.fromEntries(played.map(([key, one]) => [key, verdict(one, report, measured[key])]));
}

async function followRequest(target) {
  const { report, stderr } = await observe(target, { args: ['--requests', '--io-threshold', 200] });
  const { requests, slowIOEvents } = report;
  return { requests, slowIOEvents, stderr };
}

async function underThreeQuotas(target) {
  execFileSync('sh', ['-ec', THREE_QUOTAS], { cwd: '/sys/fs/cgroup' });
  fs.writeFileSync('/sys/fs/cgroup/slice/pod/app/cgroup.procs', String(target.pid));
  const { report, measured } = await observe(target);
  fs.writeFileSync('/sys/fs/cgroup/cgroup.procs', String(target.pid));
  return { ...Object.fromEntries(report.cpu.map((one) => [one.source, one])), measured };
}

async function examineRights(target) {
  const quotas = os.release().startsWith('6.12.') ? await underThreeQuotas(target) : null;
  await nextProgram(target);
  setKernel('yama/ptrace_scope', 1);
  // Debian's own level, 3, would refuse every perf event before a uprobe is asked for.
  setKernel('perf_event_paranoid', 2);
  const followed = await followRequest(target);
  await nextProgram(target);
  return {
    quotas,
    followed,
    owner: await askAs(asOwner(), target),
    noAdmin: await askAs(asOwner('bpf', 'perfmon', 'sys_ptrace'), target),
    unfixed: await askWithoutUsercopyFix(target),
    tracedComputing: await traceComputing(target),
    ...(await playAll(target)),
    tracedStuck: await traceStuck(target),
  };
}

/** Root as in a container: with a soft limit of 64 KiB, and no right to raise the hard one. */
const withLockedMemory = (hardKib) => [
  ...after(`ulimit -l ${hardKib}; ulimit -S -l 64`),
  ...['setpriv', '--bounding-set=-sys_resource'],
];

async function findLeak({ pid }) {
  const report = await startLoopscope(['heap', pid, '--json', '-d', 3], { wrapper: withLockedMemory(8192) }).report();
  return { allocator: report.allocationSites[0]?.frame.functionName, warnings: report.warnings };
}

/** Freezes the target in a turn, under each engine. Gives what each says has stopped it. */
async function freeze(target, { v2, engines }) {
  const cgroup = new Cgroup('freezer', { v2 });
  cgroup.add(target.pid);
  const runs = engines.map((engine) => startLoopscope([target.pid, '--json', '-d', 600, '--engine', engine]));
  await Promise.all(runs.map((run) => run.watching()));
  target.go();
  await target.message('blocking');
  cgroup.setFrozen(true);
  await sleep(FROZEN_MS);
  fs.writeFileSync('/tmp/end', '');
  cgroup.setFrozen(false);
  const { spans } = await target.done();
  fs.rmSync('/tmp/end');
  await Promise.all(runs.map((run) => run.interrupt()));
  const stalls = await Promise.all(runs.map(async (run) => stallDuring(await run.report(), spans[0])));
  return stalls.map(({ evidence }) => evidence.stoppedBy);
}

async function freezeEachWay(target) {
  const v2 = await freeze(target, { v2: true, engines: ['ptrace'] });
  execFileSync('sh', ['-ec', 'mkdir /freezer; mount -t cgroup -o freezer freezer /freezer']);
  return [...v2, ...(await freeze(target, { v2: false, engines: ['ebpf', 'ptrace'] }))];
}

/** The guest's own hard limit is 64 KiB, which its root may lift. */
async function examineOldKernel(target) {
  const leak = await findLeak(target);
  await nextProgram(target);
  const frozen = await freezeEachWay(target);
  await nextProgram(target);
  const limited = await askAs(withLockedMemory(64), target);
  const followed = await followRequest(target);
  await nextProgram(target);
  return { leak, frozen, limited, followed, ...(await playAll(target)), cpuCount: os.cpus().length };
}

const [examine, ...firstPrograms] = {
  rights: [examineRights, './busy-pool', './slow-request'],
  old: [examineOldKernel, './slow-leak', './until-file', './slow-request'],
}[process.argv[2]];
const programs = [computing, child, stuck].map(({ program }) => stages.programPath(program));

fs.chmodSync('/tmp', 0o1777);
withTarget(
  require.resolve('./medley'),
  {
    node: process.execPath,
    args: [...firstPrograms.map((name) => require.resolve(name)), ...programs],
    env: { TARGET_STALL_MS: STALL_MS },
    cwd: '/tmp',
    wrapper: ['nice', '-n', '-10', ...asOwner()],
  },
  async (target) => fs.writeFileSync('/out/seen', JSON.stringify(await examine(target))),
);
