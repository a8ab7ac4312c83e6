// `loopscope -- PROGRAM`: it is watched from its first line, and is otherwise left as it would be.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const support = require('../support');
const deployed = require('../support/deployed');
const { eventually } = require('../support/inspected');
const { asNobody } = require('../support/rights');

const { after, assertCulprit, favoured, owned, scratchDir } = deployed;
const { Child, markedLines, nodePath, runLoopscope, startLoopscope } = support;

const firstLine = require.resolve('./programs/first-line');
const introspect = require.resolve('./programs/introspect');
const BLOCK_MS = 150;
const blocking = [nodePath(), firstLine, BLOCK_MS];

const statusOf = (pid) => fs.readFileSync(`/proc/${pid}/status`, 'utf8');
const fieldOf = (status, name) => status.match(new RegExp(`^${name}:\\s*(.*?)\\s*$`, 'm'))[1];
const reportOn = (args, { status = 0, ...options } = {}) =>
  startLoopscope(['--json', ...args], { wrapper: favoured, ...options }).report(status);

function assertFirstLine(report, url = firstLine) {
  const target = report.targets.find(({ title }) => /^\S*node \S*first-line/.test(title));
  const stall = report.stalls.find(({ pid }) => pid === target.pid);
  assert.equal(stall.cause, 'cpu-hog');
  assertCulprit(stall, { functionName: 'warmCaches', url, lineNumber: markedLines(firstLine)[0] });
  assert.equal(stall.startedBeforeAttach, false);
  assert.ok(stall.durationMs + stall.uncertaintyMs >= BLOCK_MS - 2, `only ${stall.durationMs} ms were seen`);
  assert.equal(stall.breakdown.stoppedMs, 0, 'the wait for the attach was counted');
  return stall;
}

async function factsOf(child, fd = 1) {
  return JSON.parse((await child.waitForLine(/ready \{/, { fd })).replace(/^.*?ready/, ''));
}

/** Starts introspect.js under loopscope, and waits until it runs. */
async function startWatched(t, args = [], options = {}) {
  const loopscope = owned(t, startLoopscope([...args, '--', nodePath(), introspect], options));
  return { loopscope, facts: await factsOf(loopscope, args.includes('--json') ? 2 : 1) };
}

/** Starts a shell under loopscope, which becomes `program` once it is sent a line. */
async function startGated(t, args, program, options) {
  const gate = ['sh', '-c', 'echo $$ >&2; read go; exec "$@"', 'sh'];
  const loopscope = owned(t, startLoopscope([...args, '--', ...gate, ...program], options));
  const pid = Number(await loopscope.waitForLine(/^\d+$/, { fd: 2 }));
  const usher = Number(fieldOf(statusOf(pid), 'TracerPid'));
  assert.equal(fieldOf(statusOf(usher), 'PPid'), String(loopscope.process.pid));
  return { loopscope, pid, usher };
}

/** Copies of Node and of a program, where any user can run them. */
function publish(t, program) {
  const dir = scratchDir(t);
  return [nodePath(), program].map((file) => {
    const copy = path.join(dir, path.basename(file));
    fs.copyFileSync(file, copy);
    return copy;
  });
}

for (const version of [...support.versions.latest, 'debian']) {
  test(`a block in the first statement is named, though Node ${version} then exits`, async () => {
    // A Node that must first be read from a slow disk has a stall of paging instead.
    await new Child([nodePath(version), firstLine, 1]).wait();
    assertFirstLine(await reportOn(['--', nodePath(version), firstLine, BLOCK_MS]));
  });
}

test('a wrapper may exec Node, spawn it, or be npm', async (t) => {
  const cwd = scratchDir(t);
  const scripts = { start: blocking.join(' ') };
  fs.writeFileSync(path.join(cwd, 'package.json'), JSON.stringify({ scripts }));
  const env = { npm_config_update_notifier: 'false', npm_config_cache: cwd };
  for (const program of [
    ['sh', '-c', 'exec "$@"', 'sh', ...blocking],
    ['sh', '-c', '"$@"; true', 'sh', ...blocking],
    ['npm', 'start'],
  ]) {
    assertFirstLine(await reportOn(['--', ...program], { cwd, env }));
  }
});

test('an ordinary user gets it from the ptrace engine', async (t) => {
  const [node, script] = publish(t, firstLine);
  const wrapper = [...favoured, ...asNobody];
  const report = await reportOn(['--', node, script, BLOCK_MS], { wrapper, cwd: '/' });
  assert.equal(report.engine, 'ptrace');
  assertFirstLine(report, script);
});

for (const engine of ['ebpf', 'ptrace']) {
  test(`${engine}: a long hold for the attach is no part of the first turn`, async (t) => {
    const holdMs = 2 * BLOCK_MS;
    const { loopscope, usher } = await startGated(t, ['--json', '--engine', engine], blocking, { wrapper: favoured });
    const delay = ['-e', 'trace=recvfrom', '-e', `inject=recvfrom:delay_exit=${holdMs}ms`];
    const strace = owned(t, new Child(['strace', ...delay, '-p', usher]));
    await strace.waitForLine(/attached/, { fd: 2 });
    loopscope.process.stdin.write('go\n');

    const { breakdown } = assertFirstLine(await loopscope.report());
    assert.match(strace.stderr, /DELAYED/);
    assert.ok(breakdown.unattributedMs < holdMs / 2, `${breakdown.unattributedMs} ms are unattributed`);
  });
}

test("loopscope writes whole lines, so the program's cannot split them", async (t) => {
  const dir = scratchDir(t);
  const wrapper = ['strace', '-e', 'trace=write', '-s', 4096, '-o', `${dir}/calls`];
  const { stderr } = await runLoopscope(['--html', `${dir}/page.html`, '--', ...blocking, 7], { wrapper });
  const writes = fs.readFileSync(`${dir}/calls`, 'utf8').match(/^write\(2, .*/gm);
  assert.match(stderr, /^Watching the program until it ends\n[^]*^Wrote [^]*status 7/m);
  for (const write of writes) assert.match(write, /\\n", \d+\)/);
});

test('record starts a program too', async (t) => {
  const dir = scratchDir(t);
  const recorded = await runLoopscope(['record', '-o', dir, '--', ...blocking], { wrapper: favoured });
  assert.equal(recorded.status, 0, recorded.stderr);
  assertFirstLine(await startLoopscope(['report', dir, '--json']).report());
});

test('the exit status tells of a program that failed, and of a stall', async () => {
  const failed = startLoopscope(['--json', '--', ...blocking, 7], { wrapper: favoured });
  assertFirstLine(await failed.report(2));
  assert.match(failed.stderr, /the program exited with status 7/);

  const killed = await runLoopscope(['--', nodePath(), '-e', 'process.kill(process.pid, 9)']);
  assert.equal(killed.status, 2);
  assert.match(killed.stderr, /ended by signal 9/);
  assert.match(killed.stdout, /^FAILED +The program was ended by signal 9/);

  await reportOn(['--fail-on-stall', BLOCK_MS / 2, '--', ...blocking], { status: 3 });
});

test('what cannot be started or watched is refused, and a bad option starts nothing', async (t) => {
  const marker = path.join(scratchDir(t), 'ran');
  for (const [args, message, env] of [
    [['--', 'no-such-program'], /cannot run 'no-such-program': No such file/],
    [['--', 'app.js'], /put node before a script/],
    [['--', 'node app.js'], /leave out the quotes/],
    [['--', 'PORT=1', 'node', 'app.js'], /set variables with env/],
    [['node', '--inspect', 'app.js'], /use `loopscope -- node --inspect app.js`/],
    [['-t', 20, 'app.js'], /use `loopscope -- node app.js`/],
    [['record', '-o', marker, 'npm', 'start'], /use `loopscope record -o DIR -- npm start`/],
    [['-o', marker, '--', 'true'], /-o is an option of `record`/],
    [['--', 'true'], /'true' ran no script under Node\.js/],
    [['-t', 'soon', '--', 'touch', marker], /--threshold cannot be/],
    [[process.pid, '--', 'touch', marker], /both a pid and a program/],
    [['--inspect', '--', 'touch', marker], /the inspector cannot be used/],
    [['--', 'touch', marker], /do not name a user/, { SUDO_UID: '4294967295', SUDO_GID: '0' }],
  ]) {
    const { status, stdout, stderr } = await runLoopscope(args, { env });
    assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
    assert.match(stderr, message);
  }
  assert.ok(!fs.existsSync(marker));
});

test('the program inherits what it would without loopscope, and its input', async (t) => {
  const wrapper = after('ulimit -S -l 64');
  const inherited = ({ status, limits, descriptors, variables }) => ({
    fields: ['CapEff', 'CapBnd', 'NoNewPrivs', 'SigBlk', 'SigIgn'].map((name) => fieldOf(status, name)),
    descriptors: descriptors.map((link) => link.replace(/\d+/, '')),
    limits,
    variables,
  });
  const alone = await factsOf(owned(t, new Child([...wrapper, nodePath(), introspect])));
  const { loopscope, facts } = await startWatched(t, ['--json'], { wrapper });
  assert.deepEqual(inherited(facts), inherited(alone));

  loopscope.process.stdin.end('hello');
  assert.equal((await loopscope.report()).targets[0].pid, facts.pid);
  assert.match(loopscope.stderr, /^echo hello$/m);
});

test('under sudo it runs as the invoking user, and is sent SIGTERM', async (t) => {
  const dir = scratchDir(t);
  fs.writeFileSync(`${dir}/passwd`, 'tester:x:4100:4200::/home/tester:/bin/dash\n');
  fs.writeFileSync(`${dir}/group`, 'testers:x:4200:\nextra:x:4300:tester\n');
  const accounts = `mount --bind ${dir}/passwd /etc/passwd; mount --bind ${dir}/group /etc/group`;
  const loopscope = startLoopscope(['--', ...publish(t, introspect)], {
    wrapper: ['unshare', '--mount', ...after(accounts)],
    env: { SUDO_UID: '4100', SUDO_GID: '4200', SUDO_USER: 'tester' },
    cwd: '/',
  });
  const { status, account, variables, pid } = await factsOf(owned(t, loopscope));
  const words = (name) => [...new Set(fieldOf(status, name).split(/\s+/).map(Number))];
  assert.deepEqual(['Uid', 'Gid', 'Groups'].map(words), [[4100], [4200], [4200, 4300]]);
  assert.deepEqual(['CapPrm', 'CapInh', 'CapAmb'].flatMap(words), [0, 0, 0]);
  assert.deepEqual(account, ['/home/tester', 'tester', 'tester']);
  assert.ok(!variables.includes('SUDO_UID'));

  loopscope.process.kill('SIGTERM');
  const end = await loopscope.wait();
  assert.equal(end.status, 0, end.stderr);
  assert.match(end.stdout, new RegExp(`^loopscope +pid ${pid} `, 'm'));
  assert.ok(!fs.existsSync(`/proc/${pid}`));
});

test('Ctrl-C at a terminal prints the report, and reaches the program once', async (t) => {
  const command = `exec ${support.loopscopePath} -- ${nodePath()} ${introspect}`;
  const terminal = owned(t, new Child(['script', '-qec', command, '/dev/null']));
  await factsOf(terminal);
  terminal.process.stdin.write('\x03');
  await terminal.waitForLine(/runs on unwatched/);
  terminal.process.stdin.write('\x04');
  const { status, stdout } = await terminal.wait();
  assert.equal(status, 0);
  assert.match(stdout, /a turn of the loop that takes/);
  assert.equal(stdout.match(/got SIGINT/g).length, 1);
});

test('after -d the report is whole, and the program runs on untraced', async (t) => {
  const { loopscope, facts } = await startWatched(t, ['--json', '-d', 2]);
  await loopscope.waitForLine(/runs on unwatched/, { fd: 2 });
  assert.equal(JSON.parse(loopscope.stdout).targets[0].exited, false);
  assert.equal(fieldOf(statusOf(facts.pid), 'TracerPid'), '0');
  loopscope.process.stdin.end();
  await loopscope.report();
});

test('job control works on the program, and a suspended loopscope keeps no signal from it', async (t) => {
  const { loopscope, facts } = await startWatched(t);
  process.kill(facts.pid, 'SIGSTOP');
  await eventually(() => assert.match(fieldOf(statusOf(facts.pid), 'State'), /stop/));
  loopscope.process.kill('SIGSTOP');
  process.kill(facts.pid, 'SIGCONT');
  process.kill(facts.pid, 'SIGINT');
  await loopscope.waitForLine(/got SIGINT/);
});

for (const victim of ['loopscope', 'its usher']) {
  test(`a program that is held runs on when ${victim} is killed`, async (t) => {
    const { loopscope, pid, usher } = await startGated(t, [], [nodePath(), '-p', '"first line"']);
    loopscope.process.kill('SIGSTOP');
    loopscope.process.stdin.write('go\n');
    await eventually(() => assert.match(statusOf(pid), /tracing stop[^]*Threads:\s+2\n/));
    process.kill(victim === 'loopscope' ? loopscope.process.pid : usher, 'SIGKILL');
    await loopscope.waitForLine(/^first line$/);
  });
}
