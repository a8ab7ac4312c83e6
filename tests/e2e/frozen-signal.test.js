// SIGUSR1 cannot be taken back, so a frozen process gets none, and the refusal gives the true reason.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { Cgroup, cgroupMount } = require('../support');
const { eventually, newNetwork } = require('../support/inspected');

const skip = !cgroupMount('freezer') && 'the cgroup v1 freezer is not mounted';
test('a thread that is frozen where it sleeps is refused as stopped', { skip }, async (t) => {
  const group = new Cgroup('freezer');
  t.after(() => group.remove());
  const network = await newNetwork(t);
  const target = await network.start({ script: require.resolve('../incidents/programs/bridge'), args: ['Infinity'] });
  const read = (file) => fs.readFileSync(`/proc/${target.pid}/${file}`, 'utf8');
  group.add(target.pid);
  target.go();
  await eventually(() => assert.match(read('wchan'), /futex/));
  group.setFrozen(true);
  await eventually(() => assert.match(read('stat'), /\) D /));
  const { status, stderr } = await network.loopscope([target.pid, '--list-targets']).wait();
  assert.match(stderr, /is stopped, so it cannot answer/);
  assert.equal(status, 1);
});
