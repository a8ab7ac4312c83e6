// Linux 5.3, which no mirror has any more: a seccomp filter hides each system call that is newer.
// containers.test.js has the symlinks.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { errno } = require('node:os').constants;
const { test } = require('node:test');

const { Cgroup, observe, startLoopscope, startTarget } = require('../support');
const { cProgram } = require('../support/c-program');
const { after, favoured, orders, owned, scratchDir } = require('../support/deployed');

const oldKernel = cProgram(require.resolve('./programs/linux-5.3.c'));
const wrapper = [oldKernel, errno.ENOSYS];

test('the ptrace engine, dump, threads and heap see all that they see on a new kernel', async (t) => {
  const target = owned(t, await startTarget(orders, { wrapper: favoured }));
  const cgroup = new Cgroup('cpu');
  t.after(() => cgroup.remove());
  cgroup.setQuota(4000, 1000);
  cgroup.setWeight(100);
  cgroup.add(target.pid);
  const ask = (...args) => startLoopscope([...args, target.pid, '--json'], { wrapper }).report();

  const { report } = await observe(target, { args: ['--engine', 'ptrace'], wrapper });
  assert.ok(report.heavyFunctions.some(({ functionName }) => functionName === 'scoreOrders'));
  assert.equal(report.targets[0].service, 'loopscope-dev');
  assert.equal(report.cpu.find(({ source }) => source === 'cgroup').quotaMs, 4000);
  assert.ok((await ask('dump')).pending.length > 0);
  assert.ok((await ask('threads', '-d', 0.1)).threads.some(({ tid }) => tid === target.pid));
  assert.ok((await ask('heap', '--once')).classes.some(({ name, count }) => name === 'Array' && count > 100));
});

test('the inspector is not opened while its announcement would block on a pipe', async (t) => {
  const pipe = `${scratchDir(t)}/pipe`;
  execFileSync('mkfifo', [pipe]);
  const fd = fs.openSync(pipe, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
  t.after(() => fs.closeSync(fd));
  const target = owned(t, await startTarget(orders, { wrapper: ['unshare', '--net', ...after(`exec 2>${pipe}`)] }));
  const ask = async () => JSON.stringify((await startLoopscope(['doctor', target.pid, '--json'], { wrapper }).report()).engines);

  assert.doesNotMatch(await ask(), /would block/);
  fs.writeSync(fd, Buffer.alloc(1 << 20));
  assert.match(await ask(), /would block on its standard error/);
});
