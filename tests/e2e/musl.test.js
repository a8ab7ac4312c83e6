// A musl build of Node, as on Alpine: its C library has other threads, system calls and frames.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { faultsOf, programOf } = require('../leaks/judge');
const { observe, stallDuring, startLoopscope, withTarget } = require('../support');
const { assertFault, assertFaults, favoured, orders, scratchDir } = require('../support/deployed');

/** Options for withTarget(). Debian's libstdc++ asks for glibc's loader, and gets the bridge. */
function onMusl(t) {
  const dir = scratchDir(t);
  const bridge = ['-o', `${dir}/ld-linux-x86-64.so.2`, require.resolve('./programs/musl-bridge.c')];
  execFileSync('cc', ['-shared', '-fPIC', '-nostdlib', ...bridge]);
  for (const name of ['libstdc++.so.6', 'libgcc_s.so.1']) {
    fs.symlinkSync(`/usr/lib/x86_64-linux-gnu/${name}`, `${dir}/${name}`);
  }
  return { version: 'musl', cwd: dir, wrapper: [...favoured, 'env', `LD_LIBRARY_PATH=${dir}`] };
}

test('on musl', { skip: process.arch !== 'x64' && 'the build is for x86-64' }, async (t) => {
  const options = onMusl(t);

  await t.test('both engines give the cause, function and line', () =>
    withTarget(orders, options, async (target) => {
      assert.match(fs.readFileSync(`/proc/${target.pid}/maps`, 'utf8'), /musl/);
      for (const engine of ['ebpf', 'ptrace']) {
        const run = await observe(target, { args: ['--engine', engine] });
        assertFaults(run);
        assert.deepEqual(run.report.warnings, []);
      }
    }));

  await t.test('each worker is found', async () => {
    const { report, measured } = await withTarget(require.resolve('./programs/pool'), options, observe);
    assert.ok(measured.workers.length > 0);
    for (const { tid, cause, span } of measured.workers) {
      assertFault(stallDuring({ stalls: report.stalls.filter((stall) => stall.tid === tid) }, span), cause);
    }
  });

  await t.test('a request has the I/O that it waited for', async () => {
    const wrapper = ['unshare', '--net', 'sh', '-ec', 'ip link set lo up; exec "$@"', 'sh', ...options.wrapper];
    const { report } = await withTarget(require.resolve('./programs/slow-request'), { ...options, wrapper }, (target) =>
      observe(target, { args: ['--requests', '--io-threshold', 200] }),
    );
    assert.deepEqual(report.requests.map((one) => [one.path, one.status]), [['/orders', 200]]);
    const calls = report.slowIOEvents.map(({ type, caller }) => `${type} ${path.basename(caller?.url ?? '')}`);
    assert.ok(calls.includes('reply slow-request.js') && calls.includes('file slow-request.js'), calls.join());
  });

  await t.test('heap names the class, holder and allocator of a leak', () =>
    withTarget(programOf('sessions.js'), options, async ({ pid }) => {
      const report = await startLoopscope(['heap', pid, '--json', '-d', 4]).report();
      assert.deepEqual(faultsOf('sessions.js', report), []);
    }));
});
