// `loopscope doctor`, with all rights and with fewer, against what the engines then do.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { after, before, test } = require('node:test');

const { assertRefused, resolveVersion, runLoopscope, startLoopscope, startTarget } = require('../support');
const deployed = require('../support/deployed');
const { compiled } = require('../support/c-program');
const { eventually } = require('../support/inspected');
const { asNobody, withPtraceOnly } = require('../support/rights');

let target;

before(async () => {
  // On any free port, so that its inspector could open whatever else runs here. And
  // without the timer by which V8 would wake it, to collect garbage, in its first seconds.
  const options = { version: 22, flags: ['--inspect-port=0', '--no-memory-reducer'], args: ['idle'] };
  target = await startTarget(require.resolve('./programs/threads'), options);
});
after(() => target.kill());

const doctor = (wrapper, pid = target.pid) =>
  startLoopscope(['doctor', pid, '--json'], { wrapper }).report();
const named = (list, wanted) => list.find(({ name }) => name === wanted);
const fixesOf = ({ engines }) => Object.fromEntries(engines.map(({ name, fix }) => [name, fix]));

async function assertEnginesAgree({ engines }, wrapper) {
  for (const name of ['ebpf', 'ptrace']) {
    const { status } = await runLoopscope([target.pid, '--engine', name, '-d', 0.05], { wrapper });
    assert.equal(status === 0, named(engines, name).works, name);
  }
}

test('as root every engine works, and the Node build is named', async () => {
  const report = await doctor([]);
  assert.equal(report.auto, 'ebpf');
  assert.ok(report.engines.every(({ works }) => works));
  assert.deepEqual(report.fixes, []);
  assert.deepEqual(
    report.checks.map(({ name }) => name).join(' '),
    'kernel btf capabilities lockdown seccomp perfEventParanoid yama access node jsNames',
  );
  assert.ok(named(report.checks, 'node').found.startsWith(resolveVersion(22)));
  await assertEnginesAgree(report, []);
});

test('it neither stops nor wakes the target', async () => {
  const switches = () =>
    fs.readFileSync(`/proc/${target.pid}/status`, 'utf8').match(/^voluntary_ctxt.*/m)[0];
  // The poll's fourth argument is its timeout: with -1, no timer is left to wake the target.
  const endlessPoll = /^281 (\S+ ){3}0x(ffffffff){1,2} /;
  await eventually(() => assert.match(fs.readFileSync(`/proc/${target.pid}/syscall`, 'utf8'), endlessPoll));
  const earlier = switches();
  await doctor([]);
  assert.equal(switches(), earlier);
});

test('with only CAP_SYS_PTRACE it offers the ptrace engine, and the fix for eBPF', async () => {
  const report = await doctor(withPtraceOnly);
  assert.equal(report.auto, 'ptrace');
  assert.deepEqual(fixesOf(report), { ebpf: 'bpf-rights', ptrace: null, cdp: null });
  const { shell, docker, kubectl } = named(report.fixes, 'bpf-rights');
  const isOnHost = fs.readlinkSync('/proc/self/ns/pid') === 'pid:[4026531836]';
  assert.equal(shell, `sudo loopscope ${isOnHost ? target.pid : 'PID  # on the host'}`);
  assert.match(docker, /^docker run .*--cap-add SYS_ADMIN/);
  assert.match(kubectl, /^kubectl debug .*--profile=sysadmin/);
  await assertEnginesAgree(report, withPtraceOnly);
});

test('as another user nothing works, and the text gives each fix', async () => {
  const report = await doctor(asNobody);
  assert.equal(report.auto, null);
  assert.deepEqual(fixesOf(report), {
    ebpf: 'bpf-rights',
    ptrace: 'trace-rights',
    cdp: 'signal-rights',
  });
  await assertEnginesAgree(report, asNobody);

  const { stdout } = await runLoopscope(['doctor', target.pid], { wrapper: asNobody });
  assert.match(stdout, /^loopscope cannot watch this process/);
  for (const { docker } of report.fixes) assert.ok(stdout.includes(docker), docker);
});

test('a seccomp filter is found by trying the calls, even one that kills', async (t) => {
  // In a sanitized build, the search for leaks needs ptrace.
  const report = await doctor(['env', 'LSAN_OPTIONS=detect_leaks=0', compiled(t, 'forbid')]);
  assert.equal(named(report.checks, 'seccomp').found, 'a filter forbids bpf, ptrace');
  assert.deepEqual(fixesOf(report), { ebpf: 'seccomp', ptrace: 'seccomp', cdp: null });
});

test('hidden BTF is a lack, and a pid is optional', async () => {
  const wrapper = ['unshare', '--mount', ...deployed.after('mount -t tmpfs none /sys/kernel/btf')];
  const report = await startLoopscope(['doctor', '--json'], { wrapper }).report();
  assert.deepEqual([report.pid, report.auto, fixesOf(report).ebpf], [null, 'ptrace', 'btf']);
});

test('without /proc, each command says so', async () => {
  const wrapper = ['unshare', '--mount', ...deployed.after('mount -t tmpfs none /proc')];
  for (const args of [['ps'], ['doctor'], [process.pid], ['--', 'true']]) {
    await assertRefused(args, /\/proc is not mounted/, { wrapper });
  }
});
