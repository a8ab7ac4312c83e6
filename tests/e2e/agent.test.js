// `loopscope agent`, on real processes that come and go.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const support = require('../support');
const { after, assertFaults, favoured, orders, owned, scratchDir } = require('../support/deployed');
const { metricsUrlOf, scrapeWith, until } = require('../support/metrics');
const { copyRecording } = require('../support/served');

const { Cgroup, Child, assertRefused, cgroupMount, nodePath, processTree } = support;
const { runLoopscope, startLoopscope, startTarget, unlessGone } = support;

const fixture = path.join(support.root, 'tests', 'recordings', 'version-1');

const KIB = 1024;
const DAY_S = 24 * 3600;
// More than get their threads counted at every scan.
const CROWD = 12;
const IDLE = 'setInterval(() => {}, 1000)';

const reportOn = (dir) => startLoopscope(['report', dir, '--json']).report();

function startAgent(t, args, options = { wrapper: favoured }) {
  return owned(t, startLoopscope(['agent', ...args], options));
}

/** The name of the next recording that the agent begins, of this pid or of any. */
async function nextRecording(agent, pid = '\\d+') {
  const line = await agent.waitForLine(new RegExp(`recording process ${pid} to `), { fd: 2 });
  return line.split(' ').at(-1);
}

const ended = (agent, pid) => agent.waitForLine(new RegExp(`process ${pid} has ended`), { fd: 2 });

const hasEnded = (stalls, span) => stalls.some((stall) => !stall.ongoing && support.endOf(stall) > span.startMs + span.durationMs / 2);

function newCgroup(t, options) {
  const group = new Cgroup('freezer', options);
  t.after(() => group.remove());
  return group;
}

async function startIn(t, group, options) {
  const target = owned(t, await startTarget(orders, { wrapper: favoured, ...options }));
  group.add(target.pid);
  return target;
}

function bpfProgramsOf({ process: { pid } }) {
  const fds = fs.readdirSync(`/proc/${pid}/fdinfo`);
  const read = (fd) => unlessGone(() => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'utf8'));
  return new Set(fds.map((fd) => read(fd)?.match(/^prog_id:\s*(\d+)/m)?.[1]).filter(Boolean));
}

test('follows a cgroup as its processes come and go', async (t) => {
  const dir = scratchDir(t);
  const groups = [new Cgroup('freezer')];
  const [group] = groups;
  t.after(async () => {
    for (const each of groups) await each.remove();
  });
  const outsider = owned(t, await startTarget(orders));
  fs.rmdirSync(group.dir);
  const agent = startAgent(t, ['--cgroup', group.dir, '-o', dir, '--service', 'shop/é 1']);
  assert.match(await agent.watching(), /^Watching 0 processes/);
  assert.match(agent.stderr, /there is no cgroup .* so far/);
  fs.mkdirSync(group.dir);

  const first = await startIn(t, group, { version: 18 });
  const firstDir = path.join(dir, await nextRecording(agent, first.pid));
  const programs = bpfProgramsOf(agent);
  const below = new Cgroup('freezer', { parent: group });
  groups.unshift(below);
  const second = await startIn(t, below, { version: 26 });
  const secondDir = path.join(dir, await nextRecording(agent, second.pid));
  assert.ok(programs.size > 0);
  assert.deepEqual(bpfProgramsOf(agent), programs);

  const firstMeasured = await first.run();
  const secondMeasured = await second.run();
  await outsider.run();
  await first.kill();
  await ended(agent, first.pid);

  await t.test('a recording can be read while its process runs', async () => {
    const report = await until(async () => {
      const sofar = await reportOn(secondDir);
      return hasEnded(sofar.stalls, secondMeasured['json-heavy']) && sofar;
    });
    assertFaults({ report, measured: secondMeasured });
  });

  await second.kill();
  await ended(agent, second.pid);
  const third = await startIn(t, group, { version: 22 });
  const thirdDir = path.join(dir, await nextRecording(agent, third.pid));
  agent.process.kill('SIGTERM');
  assert.equal((await agent.wait()).status, 0, agent.stderr);

  await t.test('each has a recording of its own, and nobody else has', async () => {
    const names = [firstDir, secondDir, thirdDir].map((at) => path.basename(at));
    assert.deepEqual(fs.readdirSync(dir).sort(), names.sort());
    assert.match(path.basename(firstDir), /^shop-1_[\w.-]+_\d{8}T\d{6}\.\d{3}Z_\d+$/);
    for (const [at, { pid }, major, exited] of [
      [firstDir, first, 18, true],
      [secondDir, second, 26, true],
      [thirdDir, third, 22, false],
    ]) {
      const { targets, host, warnings } = await reportOn(at);
      const found = targets.map((it) => [it.pid, parseInt(it.nodeVersion), it.exited, it.service]);
      assert.deepEqual(found, [[pid, major, exited, 'shop/é 1']]);
      assert.deepEqual([host, warnings], [os.hostname(), []]);
    }
  });

  await t.test('which holds its stalls, and all of its time', async () => {
    const report = await reportOn(firstDir);
    assertFaults({ report, measured: firstMeasured });
    assert.ok(report.stalls.every(({ pid }) => pid === first.pid));
    const [{ utilization, watchedMs, stalledMs }] = report.loops;
    assert.ok(utilization * watchedMs >= stalledMs - 1, `${utilization} of ${watchedMs} ms`);
  });

  await t.test('and can be compared with another', async () => {
    const { status, stdout } = await runLoopscope(['compare', thirdDir, firstDir]);
    assert.equal(status, 0);
    assert.match(stdout, /parseOrders/);
  });

  await t.test('leaves a process running', async () => {
    assert.ok((await third.run())['cpu-hog']);
  });
});

test('follows a tree, also without eBPF, and ends with it', async (t) => {
  const dir = scratchDir(t);
  const script = 'read -r _; "$0" -e "$1" & read -r _; kill $!';
  const shell = owned(t, new Child(['sh', '-c', script, nodePath(20), IDLE]));
  const agent = startAgent(t, [shell.process.pid, '-o', dir, '--engine', 'ptrace']);
  await agent.watching();
  shell.process.stdin.write('\n');
  const name = await nextRecording(agent);
  shell.process.stdin.write('\n');

  assert.equal((await agent.wait()).status, 2, agent.stderr);
  assert.match(agent.stderr, /all that the agent followed has ended/);
  const { engine, targets } = await reportOn(path.join(dir, name));
  assert.deepEqual([engine, targets.length, targets[0].exited], ['ptrace', 1, true]);
});

test('--all follows a host, with the containers on it', async (t) => {
  const dir = scratchDir(t);
  const host = `
    "$NODE" -e "$IDLE" &
    unshare --pid --fork "$NODE" -e "$IDLE" &
    cp /bin/sleep node; ./node 60 &`;
  const agent = startAgent(t, ['--all', '-o', 'all'], {
    wrapper: ['unshare', '--pid', '--kill-child', '--mount-proc', ...after(host)],
    cwd: dir,
    env: { NODE: nodePath(24), IDLE },
  });
  const names = [await nextRecording(agent), await nextRecording(agent)];
  process.kill(processTree(agent.process.pid)[1], 'SIGTERM');

  assert.equal((await agent.wait()).status, 0, agent.stderr);
  assert.deepEqual(fs.readdirSync(path.join(dir, 'all')).sort(), names.sort());
  for (const name of names) {
    assert.match((await reportOn(path.join(dir, 'all', name))).targets[0].nodeVersion, /^24\./);
  }
});

test('finds the workers of one process among many', async (t) => {
  const dir = scratchDir(t);
  const group = newCgroup(t, { v2: Boolean(cgroupMount()) });
  const start = () => startIn(t, group, { version: 22 });
  await Promise.all(Array.from({ length: CROWD }, start));
  const late = owned(t, await startTarget(require.resolve('./programs/late-worker')));
  group.add(late.pid);
  const agent = startAgent(t, ['--cgroup', group.dir, '-o', dir, '--metrics', 0]);
  const url = await metricsUrlOf(agent);
  assert.match(await agent.watching(), new RegExp(`^Watching ${CROWD + 1} processes`));

  late.go();
  await scrapeWith(url, 1, 'stall_seconds_count', { loop: 'worker' });
  assert.equal((await agent.interrupt()).status, 0);
  assert.equal(fs.readdirSync(dir).length, CROWD + 1);
});

/** What an earlier run left: one shard, so many days old. */
function leaveRecording(dir, name, ageDays) {
  const shard = path.join(dir, name, '00000001.shard');
  copyRecording(fixture, path.dirname(shard), { startMs: Date.now() });
  fs.rmSync(path.join(dir, name, '00000002.shard'));
  fs.truncateSync(shard, 40 * KIB);
  const writtenS = Date.now() / 1000 - ageDays * DAY_S;
  fs.utimesSync(shard, writtenS, writtenS);
  return name;
}

test('one budget holds the recordings of this run and of earlier ones', async (t) => {
  const dir = scratchDir(t);
  const earlier = (ageDays) => leaveRecording(dir, `old_web_20261225T160000.000Z_${ageDays}`, ageDays);
  const [oldest, older, old] = [earlier(9), earlier(3), earlier(1)];
  const kept = `keep-${earlier(30)}`;
  fs.renameSync(path.join(dir, kept.slice('keep-'.length)), path.join(dir, kept));
  const group = newCgroup(t);
  const args = ['--cgroup', group.dir, '-o', dir, '--max-size', '100K'];
  const listed = () => fs.readdirSync(dir).sort();

  const agent = startAgent(t, args);
  await until(() => !listed().includes(oldest));
  assert.deepEqual(listed(), [kept, old, older]);
  await agent.waitForLine(new RegExp(`dropping ${oldest}, .* --max-size`), { fd: 2 });
  await assertRefused(['agent', ...args], /another loopscope is recording/);

  const first = await startIn(t, group);
  const firstName = await nextRecording(agent, first.pid);
  await until(() => !listed().includes(older));
  const second = await startIn(t, group);
  await agent.waitForLine(new RegExp(`budget has no room for process ${second.pid}`), { fd: 2 });
  await first.kill();
  const secondName = await nextRecording(agent, second.pid);
  assert.equal((await agent.interrupt()).status, 0);
  assert.deepEqual(listed(), [kept, old, firstName, secondName].sort());

  const again = startAgent(t, [...args, '--retain', '12h']);
  const thirdName = await nextRecording(again, second.pid);
  assert.equal((await again.interrupt()).status, 0);
  assert.deepEqual(listed(), [kept, firstName, secondName, thirdName].sort());
  assert.match(again.stderr, new RegExp(`dropping ${old}, which is older than --retain`));
});

test('a recording that is moved or deleted goes on in a new shard', async (t) => {
  const dir = path.join(scratchDir(t), 'a', 'b');
  const target = owned(t, await startTarget(orders, { wrapper: favoured }));
  const agent = startAgent(t, [target.pid, '-o', dir]);
  const at = path.join(dir, await nextRecording(agent));
  const takings = [() => fs.renameSync(at, `${at}-kept`), () => fs.rmSync(dir, { recursive: true })];
  for (const [index, take] of takings.entries()) {
    const shard = `0000000${index + 1}.shard`;
    await until(() => fs.existsSync(path.join(at, shard)));
    take();
    await target.run();
    await agent.waitForLine(new RegExp(`${shard} was moved or deleted`), { fd: 2 });
  }
  const measured = await target.run();
  assert.equal((await agent.interrupt()).status, 0, agent.stderr);
  const { stalls } = await reportOn(at);
  assert.ok(stalls.some(({ startMs }) => startMs > measured['cpu-hog'].startMs - 100));
});

test('the agent waits out a full disk, and loses nothing of a short wait', async (t) => {
  const dir = scratchDir(t);
  const target = owned(t, await startTarget(orders, { wrapper: favoured }));
  const fill = 'mount -t tmpfs -o size=1m none "$DIR"; fallocate -l 1m "$DIR/other"';
  const agent = startAgent(t, [target.pid, '-o', dir], {
    wrapper: [...favoured, 'unshare', '--mount', ...after(fill)],
    env: { DIR: dir },
  });
  const name = await nextRecording(agent);
  await agent.waitForLine(/the disk is full, and recording waits/, { fd: 2 });
  const measured = await target.run();
  const inside = { wrapper: ['nsenter', '--mount', '--target', agent.process.pid] };
  fs.rmSync(`/proc/${agent.process.pid}/root${dir}/other`);
  const report = await until(async () => {
    const { stdout } = await runLoopscope(['report', path.join(dir, name), '--json'], inside);
    const read = JSON.parse(stdout || '{}');
    return hasEnded(read.stalls ?? [], measured['json-heavy']) && read;
  });
  assertFaults({ report, measured });
  assert.equal(report.quality.blindMs, 0);
  assert.equal((await agent.interrupt()).status, 0);
});

test('bad input gets one line, and leaves no folder', async (t) => {
  const dir = scratchDir(t);
  const output = ['-o', path.join(dir, 'new')];
  const group = ['--cgroup', newCgroup(t).dir];
  for (const [args, expected] of [
    [output, /nothing to follow was given/],
    [[...output, ...group, process.pid], /one kind of thing at a time/],
    [[...output, ...group, ...group], /--cgroup was given twice/],
    [[...output, '--cgroup', dir], /not within a cgroup file system/],
    [[...output, '--cgroup', 'shop.service'], /give the group's folder/],
    [[...output, 2 ** 22 + 1], /no process has pid/],
    [[...output, ...group, '--engine', 'cdp'], /cannot use the cdp engine/],
    [[...output, ...group, '--metrics', 'port'], /--metrics cannot be/],
    [[...output, ...group, '--retain', 7], /add a unit/],
    [[...output, '--', 'node', 'app.js'], /starts no program; use `loopscope record/],
    [group, /add -o DIR/],
  ]) {
    await assertRefused(['agent', ...args], expected);
  }
  assert.deepEqual(fs.readdirSync(dir), []);
  const { stderr } = await runLoopscope(['agent', ...output, '--cgroup', dir]);
  assert.ok(fs.existsSync(`${stderr.match(/such as (\S+)\/system.slice/)[1]}/cgroup.procs`), stderr);
});
