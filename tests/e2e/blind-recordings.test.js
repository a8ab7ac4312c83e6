// What a recording lacks is blind time: it is never healthy, improved, or a passed gate.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { assertRefused, root, runLoopscope, startLoopscope, startTarget } = require('../support');
const { after, favoured, orders, owned, scratchDir } = require('../support/deployed');
const { until } = require('../support/metrics');

const fixtures = path.join(root, 'tests', 'recordings');
const twoShards = path.join(fixtures, 'version-1');
const withRequests = path.join(fixtures, 'version-1-requests');

const UNSURE = 4;
// The first shard of `twoShards` holds a stall of 831 ms, and the second one of 201 ms.
const GATE = ['--fail-on-stall', 800];

const shardOf = (dir, number) => path.join(dir, `${String(number).padStart(8, '0')}.shard`);
const cut = (file, share) => fs.truncateSync(file, Math.floor(fs.statSync(file).size * share));

function copyOf(t, fixture) {
  const dir = scratchDir(t);
  fs.cpSync(fixture, dir, { recursive: true });
  return dir;
}

async function gateOn(dir, args = GATE) {
  const { status, stdout } = await runLoopscope(['report', dir, '--json', ...args]);
  return { status, ...JSON.parse(stdout || '{}') };
}

async function assertNotImproved(before, dir) {
  const { status, stdout } = await runLoopscope(['compare', before, dir, '--json']);
  assert.equal(status, 0);
  assert.doesNotMatch(stdout, /:"improved"|"resolved":\[[^\]]/);
}

for (const [what, harm, args = GATE] of [
  ['first shard is missing', (dir) => fs.rmSync(shardOf(dir, 1))],
  ['last shard is missing', (dir) => fs.rmSync(shardOf(dir, 2)), ['--fail-on-stall', 900]],
  ['last shard is cut short', (dir) => cut(shardOf(dir, 2), 0.3), ['--fail-on-stall', 900]],
]) {
  test(`a recording whose ${what} passes no gate`, async (t) => {
    const dir = copyOf(t, twoShards);
    harm(dir);
    const { status, quality } = await gateOn(dir, args);
    assert.equal(status, UNSURE);
    assert.ok(quality.blindMs > 0);
    await assertNotImproved(twoShards, dir);
  });
}

test('the warning of a missing first shard gives a range that is known', async (t) => {
  const dir = copyOf(t, twoShards);
  fs.rmSync(shardOf(dir, 1));
  const [from] = (await gateOn(dir)).warnings.join().match(/(?<=--from )\d+ms/);
  assert.equal((await gateOn(dir, [...GATE, '--from', from])).status, 0);
});

test('an only shard that is cut short proves no absence', async (t) => {
  const dir = copyOf(t, withRequests);
  cut(shardOf(dir, 1), 0.15);
  const { status, state } = await gateOn(dir, ['--fail-on-stall', 100]);
  assert.deepEqual([status, state], [UNSURE, 'unsure']);
  await assertNotImproved(withRequests, dir);
  await assertRefused(['trace', dir, `${'a'.repeat(31)}6`], /cannot tell/);
  await assertRefused(['requests', dir, '--route', 'reset'], /cannot tell/);
  assert.doesNotMatch((await runLoopscope(['requests', dir])).stdout, /^\s*None failed/m);
  await assertRefused(['trace', withRequests, 'b'.repeat(32)], /^loopscope: the recording holds no/);
});

test('what the budget drops is not blind, but what is deleted is, and what follows a kill', async (t) => {
  const dir = scratchDir(t);
  const shards = () => fs.readdirSync(dir).filter((name) => name.endsWith('.shard')).sort();
  const target = owned(t, await startTarget(orders, { wrapper: favoured }));
  const command = ['record', target.pid, '-o', dir, '--retain', '2s'];
  const recorder = owned(t, startLoopscope(command, { wrapper: favoured }));
  await recorder.watching();
  await until(() => shards()[0] > '00000002.shard');
  recorder.process.kill('SIGSTOP');
  assert.deepEqual((await gateOn(dir)).quality.blindReasons, ['shard-damaged']);
  await recorder.kill();

  const killed = await gateOn(dir);
  assert.deepEqual([killed.status, killed.state], [UNSURE, 'unsure']);
  assert.match(killed.warnings.join(), /the oldest shards.* were dropped/);
  assert.ok(killed.quality.blindMs < 100, 'only its end is not known');

  fs.rmSync(path.join(dir, shards()[2]));
  assert.ok((await gateOn(dir)).quality.blindMs > killed.quality.blindMs + 100);
  fs.rmSync(path.join(dir, shards()[0]));
  assert.doesNotMatch((await gateOn(dir)).warnings.join(), /were dropped/);
});

test('a recording whose middle shard is missing passes no gate', async (t) => {
  const dir = scratchDir(t);
  const target = owned(t, await startTarget(orders, { wrapper: favoured }));
  const command = ['record', target.pid, '-o', dir, '--retain', '8s'];
  const recorder = owned(t, startLoopscope(command, { wrapper: favoured }));
  await recorder.watching();
  await until(() => fs.existsSync(shardOf(dir, 3)));
  await recorder.interrupt();
  assert.equal((await gateOn(dir)).status, 0);
  fs.rmSync(shardOf(dir, 2));
  const { status, state } = await gateOn(dir);
  assert.deepEqual([status, state], [UNSURE, 'unsure']);
  await assertNotImproved(twoShards, dir);
});

for (const signal of ['SIGSTOP', 'SIGKILL']) {
  test(`a recording passes no gate once its recorder has had ${signal}`, async (t) => {
    const dir = scratchDir(t);
    const target = owned(t, await startTarget(orders, { wrapper: favoured }));
    const recorder = owned(t, startLoopscope(['record', target.pid, '-o', dir], { wrapper: favoured }));
    await recorder.watching();
    await until(async () => (await gateOn(dir)).status === 0);
    recorder.process.kill(signal);
    const { status, state } = await gateOn(dir);
    assert.deepEqual([status, state], [UNSURE, 'unsure']);
  });
}

test('`record` on a full disk is not healthy, nor is its recording', async (t) => {
  const [disk, copy] = [scratchDir(t), scratchDir(t)];
  const { pid } = owned(t, await startTarget(orders, { wrapper: favoured }));
  // A limit on the size of a file ends the writing as a full disk does, but within a page.
  for (const limit of ['mount -t tmpfs -o size=4k none "$DISK"; echo >"$DISK/other"', 'ulimit -f 2']) {
    const options = { wrapper: ['unshare', '--mount', ...after(limit)], env: { DISK: disk } };
    const dir = limit.startsWith('mount') ? disk : copy;
    const live = await startLoopscope(['record', pid, '-o', dir, '--json'], options).report(1);
    assert.equal(live.state, 'unsure');
  }
  const { status, state } = await gateOn(copy);
  assert.deepEqual([status, state], [UNSURE, 'unsure']);
});

test('a bare number never decides what is deleted', async (t) => {
  const args = ['record', owned(t, await startTarget(orders)).pid, '-o', scratchDir(t), '-d', 0.1];
  await assertRefused([...args, '--retain', 7], /add a unit/);
  await assertRefused([...args, '--retain', '1d12'], /add a unit/);
});

test('an output that fails leaves the file that was there', async (t) => {
  const dir = scratchDir(t);
  const onDisk = (size, lines) => ({
    wrapper: ['unshare', '--mount', 'sh', '-c', `mount -t tmpfs -o size=${size} none ${dir}; cd ${dir}
      echo older >out; ${lines}`],
  });
  const show = '"$0" "$@" >/dev/null; echo $?; ls -A; head -c 5 out';
  for (const args of [
    ...['--html', '--trace', '--folded', '--pprof', '--save-profile'].map((flag) => ['report', twoShards, flag]),
    ['compare', twoShards, twoShards, '--html'],
  ]) {
    const { stdout, stderr } = await runLoopscope([...args, 'out'], onDisk('4k', show));
    assert.equal(stdout, '1\nout\nolder', args.join(' '));
    assert.match(stderr, /cannot write 'out': No space left/);
  }

  // A file that is mounted into a container cannot be renamed over.
  const args = ['report', twoShards, '--trace', 'out'];
  const { stdout } = await runLoopscope(args, onDisk('8m', `mount --bind out out; ${show}; stat -c %a out`));
  assert.match(stdout, /^0\nout\n\{.{4}600\n$/s);
});
