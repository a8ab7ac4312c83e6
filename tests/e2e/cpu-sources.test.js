// CPU by thread, process, cgroup and host: side by side, and never mixed. kernel.test.js has cgroup v2.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { describe, test } = require('node:test');

const { Cgroup, assertNear, cgroupMount, observe, withTarget } = require('../support');
const { after } = require('../support/deployed');

const program = require.resolve('./programs/busy-pool');
// /proc rounds user and system time down to 10 ms each, at both ends of the run.
const TOLERANCE_MS = 60;
const MOST_SHARES = 2 ** 18;

const sourcesOf = (report) => Object.fromEntries(report.cpu.map((one) => [one.source, one]));

function assertSideBySide({ report, measured }) {
  const { thread, process, cgroup, host } = sourcesOf(report);
  assert.deepEqual(
    report.cpu.map(({ source }) => source),
    ['thread', 'process', 'cgroup', 'host'],
  );
  assertNear(thread.usedMs, measured.threadMs, TOLERANCE_MS, 'thread');
  assertNear(process.usedMs, measured.processMs, TOLERANCE_MS, 'process');
  assertNear(cgroup.usedMs, measured.processMs, TOLERANCE_MS, 'cgroup');
  assert.ok(host.usedMs > 0 && host.percent < 110, JSON.stringify(host));
}

function assertThrottled(report, quota) {
  const { name, quotaMs, periodMs, throttledMs, throttledPeriods } = sourcesOf(report).cgroup;
  assert.deepEqual({ name, quotaMs, periodMs }, quota);
  assert.ok(throttledMs > 0 && throttledPeriods > 0, `${throttledMs} ms, ${throttledPeriods}`);
}

const noV1 = !(cgroupMount('cpu') && cgroupMount('cpuacct')) && 'this machine has no cgroup v1';

describe('cgroup v1', { skip: noV1 }, () => {
  /** A group with half a CPU, and in it one with no quota: { name, join }, in shell lines. */
  function makePod(t) {
    const pod = new Cgroup('cpu');
    const name = `/${path.basename(pod.dir)}`;
    const dirs = [...new Set([pod.dir, cgroupMount('cpuacct') + name])];
    pod.setQuota(25, 50);
    // Or other load might keep it from ever reaching its quota.
    fs.writeFileSync(`${pod.dir}/cpu.shares`, String(MOST_SHARES));
    dirs.forEach((dir) => fs.mkdirSync(`${dir}/app`, { recursive: true }));
    t.after(() => dirs.flatMap((dir) => [`${dir}/app`, dir]).forEach((dir) => fs.rmdirSync(dir)));
    return { name, join: dirs.map((dir) => `echo $$ >${dir}/app/cgroup.procs`).join('\n') };
  }

  const observeIn = (wrapper, options) =>
    withTarget(program, { wrapper }, (one) => observe(one, options));

  test("from the host, the quota is an ancestor's", async (t) => {
    const { name, join } = makePod(t);
    const run = await observeIn(after(join));
    assertSideBySide(run);
    assertThrottled(run.report, { name, quotaMs: 25, periodMs: 50 });
    assert.equal(sourcesOf(run.report).host.cpus, os.cpus().length);
  });

  test("from a cgroup namespace that has the host's mounts", async (t) => {
    const [target, own] = [makePod(t), makePod(t)];
    const wrapper = [...after(own.join), 'unshare', '--cgroup'];
    const run = await observeIn(after(target.join), { wrapper });
    assertSideBySide(run);
    assertThrottled(run.report, { name: `/../..${target.name}`, quotaMs: 25, periodMs: 50 });
  });

  test("from a sidecar with no mount of them, through the target's", async (t) => {
    const { name, join } = makePod(t);
    const wrapper = ['unshare', '--mount', ...after('umount --all --types cgroup,cgroup2')];
    const run = await observeIn(after(join), { wrapper });
    assertSideBySide(run);
    assertThrottled(run.report, { name, quotaMs: 25, periodMs: 50 });
  });
});
