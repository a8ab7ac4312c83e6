// Several processes in one run, and `loopscope ps`.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');

const {
  Child,
  loopscopePath,
  nodePath,
  observe,
  resolveVersion,
  runLoopscope,
  startLoopscope,
  startTarget,
} = require('../support');
const {
  after,
  assertFault,
  assertFaults,
  bothPrinted,
  favoured,
  nextStall,
  orders,
  owned,
  scratchDir,
  summaryOf,
} = require('../support/deployed');

const fleet = require.resolve('./programs/fleet');

test('several pids, of different versions; the run goes on when one exits', async (t) => {
  const start = async (version) =>
    owned(t, await startTarget(orders, { version, wrapper: favoured }));
  const [old, recent] = await Promise.all([18, 26].map(start));
  const loopscope = owned(t, startLoopscope([old.pid, '-p', recent.pid, old.pid, '-w', '-j']));
  await loopscope.watching();
  const measured = [await old.run()];
  await bothPrinted(loopscope, measured[0]);
  await old.kill();
  measured.push(await recent.run());
  const { status, stdout } = await loopscope.interrupt();
  const report = summaryOf(stdout);

  assert.equal(status, 0);
  assert.deepEqual(
    Object.fromEntries(report.targets.map((one) => [one.pid, [one.nodeVersion, one.exited]])),
    { [old.pid]: [resolveVersion(18), true], [recent.pid]: [resolveVersion(26), false] },
  );
  assert.equal(report.targets.length, 2);
  assertFaults({ report, measured: measured[0] }, { pid: old.pid });
  assertFaults({ report, measured: measured[1] }, { pid: recent.pid });
});

/** Watches two members of programs/fleet.js, kills one, and expects to see its replacement. */
async function assertFollowsRestart(t, supervisor) {
  const nextMember = async () =>
    JSON.parse((await supervisor.waitForLine(/^member /)).slice('member '.length)).pid;
  const members = [await nextMember(), await nextMember()];
  const root = supervisor.process.pid;
  const loopscope = owned(t, startLoopscope([root, '--children', '--watch', '--json']));
  const assertSeen = async (pid) => {
    // Starting up may be a stall too, and one that is joined at its end may have no samples.
    const isWhole = (stall) => stall.pid === pid && !stall.startedBeforeAttach;
    const isFault = (stall) => isWhole(stall) && stall.culprit?.functionName === 'scoreOrders';
    assertFault(await nextStall(loopscope, isFault), 'cpu-hog');
  };

  for (const pid of members) await assertSeen(pid);
  process.kill(members[0], 'SIGKILL');
  members.push(await nextMember());
  await assertSeen(members[2]);

  const { status, stdout } = await loopscope.interrupt();
  const { targets, warnings } = summaryOf(stdout);
  assert.equal(status, 0);
  assert.deepEqual(
    Object.fromEntries(targets.map(({ pid, exited }) => [pid, exited])),
    { [root]: false, [members[0]]: true, [members[1]]: false, [members[2]]: false },
  );
  assert.deepEqual(warnings, []);
}

test('--children follows a cluster through a restart', async (t) => {
  await assertFollowsRestart(t, owned(t, new Child([...favoured, nodePath(22), fleet])));
});

test('the first screen tells of children that are not watched', async (t) => {
  const primary = owned(t, new Child([nodePath(22), fleet]));
  const nextMember = async () => JSON.parse((await primary.waitForLine(/^member /)).slice('member '.length)).pid;
  const members = [await nextMember(), await nextMember()];
  const watch = (pids) => runLoopscope([primary.process.pid, ...pids, '-d', 0.1]);
  const [alone, all] = await Promise.all([watch([]), watch(members)]);
  assert.match(alone.stdout, /has Node\.js children that are not watched, such as \d+;\s+add\s+--children/);
  assert.match(alone.stdout.split('\n\n')[0], /--children/);
  assert.doesNotMatch(all.stdout + all.stderr, /--children/);
});

test('--children follows a pm2 tree through a restart', async (t) => {
  const pm2 = [nodePath(24), require.resolve('pm2/bin/pm2-runtime'), '--raw', '-i', 2, fleet];
  // With no network, pm2 cannot ask its makers for news.
  const supervisor = new Child([...favoured, 'unshare', '--net', ...pm2], {
    env: { PM2_HOME: scratchDir(t) },
  });
  await assertFollowsRestart(t, supervisor).finally(() => supervisor.kill());
});

test('--children takes a root that is not Node, and needs Node under it', async (t) => {
  // The shell stays, as the script of a package or the init of a container does.
  const wrapper = [...favoured, 'sh', '-c', '"$@"; true', 'sh'];
  const target = owned(t, await startTarget(orders, { wrapper }));
  const run = await observe(target.process, { args: ['--children'], during: () => target.run() });
  assertFaults(run, { pid: target.ready.pid });
  assert.equal(run.report.targets.length, 1);

  const other = owned(t, new Child(['cat']));
  const { status, stderr } = await runLoopscope([other.process.pid, '--children']);
  assert.equal(status, 1);
  assert.match(stderr, /^loopscope: neither process \d+ nor any under it is Node\.js; .*\n$/);
});

describe('ps', () => {
  const title = 'api \x1b]0;owned\x07 "é"';
  const idle = `process.title = process.argv[1]; console.log(); setInterval(() => {}, 1000)`;
  const busy = `require('fs').writeSync(1, '\\n'); for (;;);`;
  const host = `
    mkfifo ready; exec 3<>ready
    "$BUSY_NODE" -e "$BUSY" >ready &
    unshare --pid --fork "$IDLE_NODE" -e "$IDLE" "$TITLE" >ready &
    container=$!
    cp /bin/sleep node; ./node 60 &
    read -r _ <&3; read -r _ <&3
    set -- "$@" \${UNDER_CONTAINER:+$container}`;

  /** Runs ps on a host of its own: a busy Node, an idle one in a container, and a pretender. */
  async function ps(t, args, env) {
    const { status, stdout, stderr } = await runLoopscope(['ps', ...args], {
      wrapper: [...favoured, 'unshare', '--pid', '--kill-child', '--mount-proc', ...after(host)],
      cwd: scratchDir(t),
      env: {
        ...{ BUSY_NODE: nodePath(20), BUSY: busy, IDLE_NODE: nodePath(26), IDLE: idle },
        ...{ TITLE: title, ...env },
      },
    });
    assert.deepEqual([status, stderr], [0, '']);
    return stdout;
  }

  test('lists Node processes only, the busiest first', async (t) => {
    const { processes } = JSON.parse(await ps(t, ['--json']));
    const [first, second] = processes;
    assert.deepEqual(
      processes.map(({ nodeVersion }) => nodeVersion),
      [20, 26].map(resolveVersion),
    );
    assert.ok(first.cpuPercent > second.cpuPercent && first.cpuPercent < 200);
    assert.equal(first.container, null);
    assert.match(second.container.id, /^pid:\[\d+\]$/);
    assert.equal(second.container.pid, 1);
    assert.equal(second.title, title);
  });

  test('lists what is under a pid, and shows a title as text', async (t) => {
    const lines = (await ps(t, [], { UNDER_CONTAINER: 'yes' })).trimEnd().split('\n');
    assert.equal(lines.length, 2);
    assert.match(lines[0], /^ +PID +PPID +NODE +CPU +RSS +CONTAINER +TITLE$/);
    assert.match(lines[1], /^ +\d+ +\d+ +26\.\S+ +\S+% .* pid:\[\d+\] /);
    assert.ok(lines[1].endsWith(String.raw`  api \x1b]0;owned\x07 "é"`), lines[1]);
  });

  test('says so when there is none', async () => {
    const alone = ['unshare', '--pid', '--fork', '--mount-proc', loopscopePath, 'ps'];
    const { status, stdout } = await new Child(alone).wait();
    assert.deepEqual([status, stdout], [0, 'No Node.js process was found.\n']);
  });

  test('counts what it may not look into', async (t) => {
    const { pid } = owned(t, await startTarget(orders));
    const wrapper = ['setpriv', '--bounding-set=-all', '--inh-caps=-all'];
    const { stdout, stderr } = await runLoopscope(['ps', '-j', pid], { wrapper });
    assert.equal(JSON.parse(stdout).denied, 1);
    assert.match(stderr, /no permission to look into 1 process; add CAP_SYS_PTRACE, which this root lacks/);
  });
});
