// Each command keeps only the capabilities that docs/reference/security.md names, in every thread.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { root, runLoopscope, startLoopscope, startTarget } = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { eventually, newNetwork } = require('../support/inspected');

const idle = require.resolve('../incidents/programs/idle');

const BITS = {
  CHOWN: 0,
  DAC_OVERRIDE: 1,
  DAC_READ_SEARCH: 2,
  FOWNER: 3,
  KILL: 5,
  SETGID: 6,
  SETUID: 7,
  SYS_PTRACE: 19,
  SYS_ADMIN: 21,
  SYSLOG: 34,
  PERFMON: 38,
  BPF: 39,
  CHECKPOINT_RESTORE: 40,
};
const READING = ['DAC_READ_SEARCH'];
const LOOKING = [...READING, 'SYS_PTRACE', 'SETUID', 'SETGID', 'CHECKPOINT_RESTORE'];
const EBPF = [...LOOKING, 'BPF', 'PERFMON', 'SYS_ADMIN', 'SYSLOG'];
const INSPECTOR = ['KILL', 'SYS_ADMIN'];
const OUTPUT = ['DAC_OVERRIDE', 'CHOWN', 'FOWNER'];

function assertKeeps(loopscope, names) {
  const mask = names.reduce((sum, name) => sum | (1n << BigInt(BITS[name])), 0n);
  const tasks = `/proc/${loopscope.process.pid}/task`;
  const held = (tid) => {
    const lines = fs.readFileSync(`${tasks}/${tid}/status`, 'utf8');
    const fields = lines.matchAll(/^(Cap\w+|NoNewPrivs):\s+(\w+)$/gm);
    return Object.fromEntries([...fields].map(([, key, hex]) => [key, BigInt(`0x${hex}`)]));
  };
  for (const tid of fs.readdirSync(tasks)) {
    const none = { CapInh: 0n, CapBnd: 0n, CapAmb: 0n, NoNewPrivs: 1n };
    assert.deepEqual(held(tid), { CapPrm: mask, CapEff: mask, ...none });
  }
}

/** The thread that opens a file as the target has fewer still, for a moment. */
const settlesOn = (loopscope, names) => eventually(() => assertKeeps(loopscope, names));

/** Starts a command whose output is a full pipe, so that it cannot end. */
function startHeld(t, args) {
  const fifo = path.join(scratchDir(t), 'full');
  execFileSync('mkfifo', [fifo]);
  const fd = fs.openSync(fifo, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
  t.after(() => fs.closeSync(fd));
  assert.throws(() => {
    for (;;) fs.writeSync(fd, Buffer.alloc(4096));
  }, /EAGAIN/);
  return owned(t, startLoopscope(args, { wrapper: ['sh', '-c', 'exec "$@" >"$0"', fifo] }));
}

test('a live run keeps what its engine and its files need', async (t) => {
  const { wrapper } = await newNetwork(t);
  const { pid } = owned(t, await startTarget(idle, { wrapper }));
  const dir = scratchDir(t);
  const cases = [
    [[pid], EBPF],
    [[pid, '--engine', 'ptrace'], LOOKING],
    [[pid, '--engine', 'ptrace', '--folded', `${dir}/folded`], [...LOOKING, ...OUTPUT]],
    [[pid, '--engine', 'cdp'], [...LOOKING, ...INSPECTOR]],
    [['record', pid, '--engine', 'ptrace', '-o', `${dir}/run`], [...LOOKING, 'DAC_OVERRIDE']],
    [['agent', pid, '--metrics', 0, '-o', `${dir}/agent`], [...EBPF, 'DAC_OVERRIDE']],
  ];
  for (const [args, names] of cases) {
    const inheriting = ['setpriv', '--inh-caps=+net_raw', '--ambient-caps=+net_raw'];
    const loopscope = owned(t, startLoopscope(args, { wrapper: inheriting }));
    await loopscope.watching();
    await settlesOn(loopscope, names);
    assert.equal((await loopscope.interrupt()).status, 0);
  }

  await settlesOn(startHeld(t, ['report', `${dir}/run`]), READING);
  await settlesOn(startHeld(t, ['compare', `${dir}/run`, `${dir}/run`]), READING);
});

test('the commands that only look keep less', async (t) => {
  const { pid } = owned(t, await startTarget(idle));

  for (const command of ['ps', 'dump', 'threads']) {
    await settlesOn(startHeld(t, [command, pid]), LOOKING);
  }
  await settlesOn(startHeld(t, ['doctor', pid]), [...EBPF, ...INSPECTOR]);
});

test('a wider capability stands in only for one that was not granted', async (t) => {
  const { pid } = owned(t, await startTarget(idle));
  const wrapper = ['setpriv', '--bounding-set=-dac_read_search,-checkpoint_restore'];
  const loopscope = owned(t, startLoopscope([pid, '--engine', 'ptrace'], { wrapper }));

  await loopscope.watching();
  await settlesOn(loopscope, ['DAC_OVERRIDE', 'SYS_ADMIN', 'SYS_PTRACE', 'SETUID', 'SETGID']);
});

const yama = '/proc/sys/kernel/yama/ptrace_scope';
const skip = fs.existsSync(yama) && Number(fs.readFileSync(yama)) > 0 && 'Yama forbids it here';

test("without CAP_SYS_PTRACE, root still reads its container's processes", { skip }, async (t) => {
  const wrapper = ['setpriv', '--bounding-set=-all,+net_raw,+chown,+setpcap'];
  const { pid } = owned(t, await startTarget(idle, { wrapper }));
  const { status, stderr } = await runLoopscope(['dump', pid], { wrapper });

  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
});

test("under sudo, a file is written in the user's private folder and is theirs", async (t) => {
  const { pid } = owned(t, await startTarget(idle));
  const dir = scratchDir(t);
  fs.chmodSync(dir, 0o700);
  fs.chownSync(dir, 54321, 54321);

  for (const time of ['new', 'replaced']) {
    const args = [pid, '--engine', 'ptrace', '-d', 0.1, '--folded', `${dir}/folded`];
    const { status } = await runLoopscope(args, { env: { SUDO_UID: '54321' } });
    assert.equal(status, 0, time);
    assert.equal(fs.statSync(`${dir}/folded`).uid, 54321);
  }
});

test('the manual names these capabilities, and no other', () => {
  const page = fs.readFileSync(path.join(root, 'docs', 'reference', 'security.md'), 'utf8');
  const rows = page.split('\n').filter((line) => line.startsWith('| `CAP_'));
  const named = new Set(rows.join('').match(/(?<=CAP_)\w+/g));

  assert.deepEqual([...named].sort(), Object.keys(BITS).sort());
});
