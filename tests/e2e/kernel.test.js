// The core cases on other kernels than the host's: only running there proves that they work.
// Each kernel boots once, and programs/guest-cases.js plays every case in it.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { describe, test } = require('node:test');

const { assertNear } = require('../support');
const { compiled } = require('../support/c-program');
const { runScriptInGuest, whyNoKernel } = require('../support/guest');

const driver = require.resolve('./programs/guest-cases');
const ticksDriver = require.resolve('./programs/guest-ticks');

const assertRight = (verdict, engine) => assert.deepEqual(verdict, { engine, lostEvents: 0, misses: [] });

const engineCases = {
  'a CPU stall, with its function and line': (seen) => assertRight(seen.computing, 'ebpf'),
  'a wait for a child process': (seen) => assertRight(seen.child, 'ebpf'),
  'throttling under cgroup v2': (seen) => assertRight(seen.throttled, 'ebpf'),
  'a read that still blocks': (seen) => assertRight(seen.stuck, 'ebpf'),

  'a request, and the I/O that it waited for'({ followed: { requests, slowIOEvents, stderr } }) {
    assert.doesNotMatch(stderr, /cannot be probed/);
    assert.deepEqual(requests.map((one) => [one.path, one.status]), [['/orders', 200]]);
    assert.match(requests[0].verdict, /\d{3} ms waiting for 127\.0\.0\.1:5000/);
    const calls = slowIOEvents.map(({ type, caller }) => `${type} ${path.basename(caller?.url ?? '')}`);
    assert.ok(calls.includes('reply slow-request.js') && calls.includes('file slow-request.js'), calls.join());
  },
};

const rightsCases = {
  'under Yama, CAP_SYS_PTRACE is enough for ptrace'({ tracedComputing, tracedStuck }) {
    assert.equal(tracedComputing.engine, 'ptrace');
    assert.ok(tracedComputing.functions.includes('projectBalance'), tracedComputing.functions.join());
    assertRight(tracedStuck, 'ptrace');
  },

  'under Yama, the owner is told why not, and doctor has the fix'({ owner: { run, doctor } }) {
    assert.equal(run.status, 1);
    assert.match(run.stderr, /^loopscope: .*Yama \(ptrace_scope 1\).*CAP_SYS_PTRACE.*\n$/);
    assert.equal(doctor.engines.find(({ name }) => name === 'ptrace').fix, 'yama');
    assert.match(JSON.stringify(doctor.fixes), /kernel\.yama\.ptrace_scope/);
  },

  'without CAP_SYS_ADMIN, auto takes an engine that works'({ noAdmin: { run, doctor } }, series) {
    // Where uprobes cannot be BPF links, perf_event_open makes them, and wants that capability.
    const expected = series === '6.1' ? 'ptrace' : 'ebpf';
    assert.equal(run.status, 0, run.stderr);
    assert.deepEqual([JSON.parse(run.stdout).engine, doctor.auto], [expected, expected]);
  },
};

const oldKernelCases = {
  "heap's probes name the allocator, within 8 MiB of locked memory"({ leak }) {
    assert.deepEqual(leak, { allocator: 'keepPage', warnings: [] });
  },

  "a cgroup's freezer, v1 and v2, though /proc names no wait channel"({ frozen }) {
    assert.deepEqual(frozen, Array(3).fill('freezer'));
  },

  'with 64 KiB that cannot be raised, auto takes ptrace, and it and doctor say why'({ limited: { run, doctor } }) {
    assert.equal(run.status, 0, run.stderr);
    assert.deepEqual([JSON.parse(run.stdout).engine, doctor.auto], ['ptrace', 'ptrace']);
    for (const text of [run.stderr, doctor.engines[0].remark]) assert.match(text, /locked memory, and the limit of 64 KiB/);
    assert.equal(doctor.engines[0].fix, 'locked-memory');
    assert.doesNotMatch(JSON.stringify(doctor), /AppArmor/);
  },
};

/** Gives what the guest saw. */
async function playCases(t, cases, options) {
  const { release, seen } = await runScriptInGuest(driver, { version: 22, ...options });
  t.diagnostic(`Linux ${release.trim()}`);
  assert.ok(release.startsWith(`${options.series}.`), release);
  for (const [title, check] of Object.entries({ ...engineCases, ...cases })) {
    await t.test(title, () => check(JSON.parse(seen), options.series));
  }
  return JSON.parse(seen);
}

function assertTightestQuota({ cgroup, process, measured }) {
  const { name, quotaMs, periodMs, throttledMs, throttledPeriods } = cgroup;
  assert.deepEqual({ name, quotaMs, periodMs }, { name: '/slice/pod', quotaMs: 50, periodMs: 200 });
  assert.ok(throttledMs > 0 && throttledPeriods > 0, `${throttledMs} ms, ${throttledPeriods}`);
  // /proc rounds each time down to 10 ms, and the few calls around the measured work are slow too.
  assertNear(cgroup.usedMs, process.usedMs, 120, 'cgroup');
  assert.ok(cgroup.usedMs > measured.processMs - 60);
}

function assertAvoidsUsercopyDeadlock({ run, doctor }) {
  assert.equal(run.status, 0, run.stderr);
  assert.deepEqual([JSON.parse(run.stdout).engine, doctor.auto], ['ptrace', 'ptrace']);
  for (const text of [run.stderr, JSON.stringify(doctor.engines)]) {
    assert.match(text, /can deadlock .*its code lacks the fix/);
  }
}

describe("on Debian's kernels", { concurrency: true }, () => {
  for (const series of ['6.1', '6.12']) {
    test(series, async (t) => {
      const seen = await playCases(t, rightsCases, { series, args: ['rights'] });
      if (series !== '6.1') return t.test('cgroup v2: the tightest of three quotas', () => assertTightestQuota(seen.quotas));
      await t.test('without the fix for reading user memory, auto takes ptrace and says why', () =>
        assertAvoidsUsercopyDeadlock(seen.unfixed),
      );
    });
  }

  test('5.10, which counts BPF as locked memory, on two CPUs', async (t) => {
    const series = '5.10';
    const gone = whyNoKernel(series);
    if (gone) return t.skip(gone);
    const seen = await playCases(t, oldKernelCases, { series, cpus: 2, args: ['old'] });
    assert.equal(seen.cpuCount, 2);
  });

  test('6.16.12, which hangs when a cpu-clock event stops itself', async (t) => {
    const series = '6.16.12';
    const gone = whyNoKernel(series);
    if (gone) return t.skip(gone);
    const programs = { 'jit-code': compiled(t, 'jit-code') };
    const { seen } = await runScriptInGuest(ticksDriver, { series, version: 22, programs });
    const runs = JSON.parse(seen);
    const engines = { traced: 'ptrace', fast: 'ebpf', throttled: 'ebpf', throttledTraced: 'ptrace' };
    for (const [name, engine] of Object.entries(engines)) {
      const { samples, functions } = runs[name];
      t.diagnostic(`${name}: ${samples} samples`);
      assert.equal(runs[name].engine, engine, name);
      assert.ok(functions.includes('projectBalance'), `${name}: ${functions}`);
    }
    // The crash is a rare race, so this goes by the machine code. bpf/uprobe.bpf.h has the reason.
    await t.test('no program on a uprobe gets a private stack', () => {
      const shared = runs.programs.filter(({ hasPrivateStack }) => hasPrivateStack);
      assert.ok(shared.some(({ name }) => name === 'on_tick'), 'the tick, which is never preempted, has one');
      assert.ok(runs.programs.some(({ name, type }) => name === 'on_poll' && type === 'probe'));
      assert.deepEqual(shared.filter(({ type }) => type === 'probe'), []);
    });
  });
});
