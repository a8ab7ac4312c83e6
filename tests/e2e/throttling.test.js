// Which cgroup held a loop back, and for how long.
'use strict';

const assert = require('node:assert/strict');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { Cgroup, Child, cgroupMount, observe, stallDuring, withTarget } = require('../support');

const mishaps = require.resolve('./programs/mishaps');

/** Groups that are removed after the test, the innermost first. */
function groupMaker(t) {
  const groups = [];
  t.after(async () => {
    for (const group of groups) await group.remove();
  });
  return (controller, options) => {
    groups.unshift(new Cgroup(controller, options));
    return groups[0];
  };
}

for (const engine of ['ebpf', 'ptrace']) {
  test(`${engine}: an ancestor with a looser quota is named when it throttles`, async (t) => {
    const makeGroup = groupMaker(t);
    const pod = makeGroup('cpu');
    pod.setQuota(30, 100);
    pod.setWeight(100);
    pod.delegate();
    const [app, sibling] = [makeGroup('cpu', { parent: pod }), makeGroup('cpu', { parent: pod })];
    app.setQuota(28, 100);
    for (let cpu = 0; cpu < Math.min(os.availableParallelism(), 4); cpu++) {
      const spin = `echo $$ >${sibling.dir}/cgroup.procs; while :; do :; done`;
      const spinner = new Child(['timeout', '20', 'sh', '-c', spin]);
      t.after(() => spinner.kill());
    }
    const { report, measured } = await withTarget(mishaps, { args: ['stall', 900] }, (target) => {
      app.add(target.pid);
      return observe(target, { args: ['--engine', engine] });
    });
    const name = `/${path.basename(pod.dir)}`;
    const { cause, evidence } = stallDuring(report, measured.spans[0]);
    // The code's own part may reach the threshold too.
    assert.deepEqual([evidence.machineCause ?? cause, evidence.quotaMs, evidence.cgroup], ['cpu-throttled', 30, name]);

    const { throttledMs, throttledPeriods } = report.cpu.find((row) => row.name === name);
    assert.ok(throttledMs > 500, `${throttledMs} ms`);
    assert.ok(throttledMs <= throttledPeriods * 100, `${throttledMs} ms in ${throttledPeriods}`);
  });
}

const noFreezer = !cgroupMount('freezer') && 'this machine has no freezer of cgroup v1';

test('ebpf: a cgroup v1 freeze of a sleeping turn is a stop', { skip: noFreezer }, async (t) => {
  const group = groupMaker(t)('freezer');
  const { report, measured } = await withTarget(mishaps, { args: ['sleep', 200] }, (target) => {
    group.add(target.pid);
    const during = async () => {
      target.go();
      await target.message('blocking');
      await sleep(50);
      group.setFrozen(true);
      await sleep(900);
      group.setFrozen(false);
      return target.done();
    };
    return observe(target, { args: ['--engine', 'ebpf'], during });
  });
  const { cause, evidence } = stallDuring(report, measured.spans[0]);
  assert.deepEqual([evidence.machineCause ?? cause, evidence.stoppedBy], ['stopped', 'freezer']);
});
