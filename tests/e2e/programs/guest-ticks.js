// Runs in the guest of kernel.test.js, as root, on a kernel that hangs when a cpu-clock event stops
// itself, and gives private stacks to BPF programs. Leaves what it saw in /out/seen, as JSON.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');

const { programPath } = require('../../incidents/stages');
const { observe, stallDuring, unlessGone, withTarget } = require('../../support');
const { asOwner, setKernel } = require('./guest-tools');

const STALL_MS = 1500;
// What the kernel comes down to by itself where interrupts are slow.
const LOWERED_RATE = 1000;
// add %gs:offset, %r9
const ADD_CPU_OFFSET = '654c030c25';

/** The BPF programs that a process has loaded. */
function programsOf(pid) {
  const ids = fs.readdirSync(`/proc/${pid}/fdinfo`).flatMap((fd) => {
    const info = unlessGone(() => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8'));
    return info?.match(/(?<=^prog_id:\s+)\d+/m) ?? [];
  });
  return [...new Set(ids)].map((id) => {
    const [type, name, code] = execFileSync('jit-code', [id], { encoding: 'utf8' }).split(' ');
    return { name, type, hasPrivateStack: code.includes(ADD_CPU_OFFSET) };
  });
}

async function watch(target, options) {
  const { report, measured } = await observe(target, options);
  const { stack, samples } = stallDuring(report, measured.spans[0]);
  return { engine: report.engine, samples, functions: stack.map(({ functionName }) => functionName) };
}

async function examine(target) {
  const traced = { wrapper: asOwner('sys_ptrace') };
  // At Debian's own level, 3, the ptrace engine gets no event.
  setKernel('perf_event_paranoid', 2);
  const seen = { traced: await watch(target, traced) };
  const during = (loopscope) => programsOf(loopscope.process.pid);
  seen.programs = (await observe(target, { args: ['--requests'], during })).measured;
  setKernel('perf_event_max_sample_rate', LOWERED_RATE);
  seen.fast = await watch(target, { args: ['--engine', 'ebpf', '--sample-rate', 5000] });
  // Every tick is throttled.
  setKernel('perf_event_max_sample_rate', 1);
  seen.throttled = await watch(target);
  seen.throttledTraced = await watch(target, traced);
  fs.writeFileSync('/out/seen', JSON.stringify(seen));
}

withTarget(
  programPath('mortgage'),
  { node: process.execPath, env: { TARGET_STALL_MS: STALL_MS }, cwd: '/tmp', wrapper: asOwner() },
  examine,
);
