// `loopscope threads` and `loopscope dump`.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { asUser } = require('../accuracy/modes');
const {
  Child,
  markedLines,
  runLoopscope,
  startLoopscope,
  versions,
  withTarget,
} = require('../support');
const { compiled } = require('../support/c-program');
const { owned, scratchDir } = require('../support/deployed');
const { eventually } = require('../support/inspected');
const { asNobody, withPtraceOnly } = require('../support/rights');

const program = require.resolve('./programs/threads');

// Above the target, so that it can sample a crowd; and both above whatever else runs.
const ahead = ['nice', '-n', '-15'];
const favoured = ['nice', '-n', '-5'];
const [, firstCpu] = fs.readFileSync('/proc/self/status', 'utf8').match(/^Cpus\w+list:\s*(\d+)/m);
const onOneCpu = ['taskset', '-c', firstCpu, ...favoured];
const NOBODY = 65534;
const WARM_UP_MS = 150;
const WINDOW_S = 0.5;
// Past the second after which a turn counts as endless.
const ENDLESS_S = 1.2;

const inMode = (mode, options, use) =>
  withTarget(program, { args: [mode], wrapper: favoured, ...options }, use);

const json = (args, options) =>
  startLoopscope([...args, '--json'], { wrapper: ahead, ...options }).report();

const placeOf = ({ functionName, url, lineNumber }) => [functionName, url, lineNumber];
const marked = (name) => [name, program, markedLines(program, name)[0]];
const firstOwnFrame = (stack) => stack.find(({ url }) => url === program);
const rolesOf = ({ threads }) => threads.map(({ role }) => role).sort();

// A target that has said "ready" may not be quite there. The kernel tells when it is, and each
// test then asks loopscope once.
const ofEachThread = (pid, file) =>
  fs.readdirSync(`/proc/${pid}/task`).map((tid) => fs.readFileSync(`/proc/${pid}/task/${tid}/${file}`, 'utf8'));
const cpuMsOf = (pid) => ofEachThread(pid, 'schedstat').reduce((sum, line) => sum + parseInt(line, 10) / 1e6, 0);

/** Waits until the target is past its start, and V8 has compiled what it keeps running. */
function untilComputed(pid, ms = WARM_UP_MS) {
  const wantedMs = cpuMsOf(pid) + ms;
  return eventually(() => assert.ok(cpuMsOf(pid) >= wantedMs));
}

/** Waits until every thread sleeps, and none has run since the last look. */
function untilAsleep(pid) {
  let lastMs;
  return eventually(() => {
    const earlierMs = lastMs;
    lastMs = cpuMsOf(pid);
    assert.equal(lastMs, earlierMs);
    for (const status of ofEachThread(pid, 'status')) assert.match(status, /^State:\s+[ST]/m);
  });
}

async function surveyFinding(pid, type) {
  await untilComputed(pid);
  const report = await json(['threads', pid, '-d', type === 'infinite-loop' ? ENDLESS_S : WINDOW_S]);
  assert.equal(report.findings[0]?.type, type, JSON.stringify(report.findings));
  return report;
}

const verdicts = [
  { type: 'real-load', version: 24, culprits: ['mix'], role: 'main' },
  {
    type: 'gc',
    version: 22,
    flags: ['--max-semi-space-size=1', '--gc-global'],
    culprits: ['churn'],
    role: 'main',
  },
  { type: 'infinite-loop', version: 18, culprits: ['spin'], role: 'main' },
  { type: 'infinite-loop', mode: 'stuck-worker', version: 26, culprits: ['spin'], role: 'worker' },
  { type: 'lock-contention', version: 20, culprits: ['acquire', 'release'], role: 'worker' },
  { type: 'lock-contention', version: 26, culprits: ['acquire', 'release'], role: 'worker' },
  { type: 'exceptions', version: 22, culprits: ['validate'], role: 'main' },
];

for (const { type, mode = type, culprits, role, ...options } of verdicts) {
  test(`threads finds ${type} and its line in a ${role} thread on Node ${options.version}`, () =>
    inMode(mode, options, async ({ pid }) => {
      const { findings, threads } = await surveyFinding(pid, type);
      const { culprit } = findings[0];
      assert.ok(culprits.includes(culprit.functionName), JSON.stringify(culprit));
      assert.deepEqual(placeOf(culprit), marked(culprit.functionName));
      assert.equal(threads.find(({ tid }) => tid === findings[0].tid).role, role);
      assert.ok(findings[0].evidence.matchingSamples >= 5);
      const percents = threads.map(({ cpuPercent }) => cpuPercent);
      assert.deepEqual(
        percents,
        [...percents].sort((a, b) => b - a),
      );
    }));
}

test('threads finds too-many-threads in eight busy workers on one CPU', () =>
  inMode('too-many-threads', { wrapper: onOneCpu }, async ({ pid }) => {
    const { findings, cpuCount } = await surveyFinding(pid, 'too-many-threads');
    assert.deepEqual([cpuCount, findings[0].evidence.crowding], [1, 'runnable']);
    assert.ok(findings[0].tids.length >= 8);
  }));

test("threads tells work in libuv's pool from the loop's own", () =>
  inMode('pool', { version: 20 }, async ({ pid }) => {
    const { findings, threads } = await surveyFinding(pid, 'real-load');
    assert.equal(findings[0].evidence.cause, 'crypto-heavy');
    assert.equal(threads.find(({ tid }) => tid === findings[0].tid).role, 'libuv-pool');
  }));

test('workers that await their tasks in Atomics.wait are neither contending nor stuck', () =>
  inMode('own-pool', { version: 24 }, async ({ pid }) => {
    await untilComputed(pid);
    const { findings, threads } = await json(['threads', pid, '-d', ENDLESS_S]);
    const served = threads.filter(({ role, turnAgeMs }) => role === 'worker' && turnAgeMs > 1000);
    assert.ok(served.length > 1, JSON.stringify(threads.map(({ turnAgeMs }) => turnAgeMs)));
    assert.deepEqual(findings.filter(({ type }) => type !== 'real-load'), []);
  }));

for (const version of [...versions.latest, 'debian']) {
  test(`an idle process has no finding, and each thread its role, on Node ${version}`, () =>
    inMode('idle', { version }, async ({ pid }) => {
      const startedMs = Date.now();
      await untilAsleep(pid);
      const report = await json(['threads', pid, '-d', 0.1]);
      assert.deepEqual([report.cpuHigh, report.findings, report.warnings], [false, [], []]);
      assert.deepEqual(report.threads.filter(({ stack }) => stack.length === 0), []);
      // The workers call themselves libuv-worker, where Node names threads.
      assert.deepEqual(rolesOf(report), [
        ...Array(4).fill('libuv-pool'),
        'main',
        'other',
        ...Array(5).fill('v8-helper'),
        ...Array(2).fill('worker'),
      ]);
      const main = report.threads.find(({ tid }) => tid === pid);
      assert.ok(main.userMs + main.systemMs > 0 && main.contextSwitches.voluntary > 0);
      const ageMs = startedMs - Date.parse(main.startTime);
      assert.ok(ageMs > -1000 && ageMs < 120_000, main.startTime);
    }));
}

test('a stack has both native and JavaScript frames, and the text leads with the verdict', () =>
  inMode('read', {}, async ({ pid }) => {
    await untilAsleep(pid);
    const { cpuHigh, threads } = await json(['threads', pid, '-d', 0.05]);
    const { stack, syscall, state } = threads.find(({ tid }) => tid === pid);
    assert.deepEqual([cpuHigh, syscall, state], [false, 'read', 'sleeping']);
    assert.equal(stack[0].kind, 'native');
    assert.deepEqual(placeOf(firstOwnFrame(stack)), marked('readInput'));

    const { stdout } = await runLoopscope(['threads', pid, '-d', 0.2]);
    assert.match(stdout, /^CPU is not high[^]*^ +TID +Role[^]*^main thread \d+: asleep in read/m);
  }));

test('a process that is not Node gets threads with native stacks, and no dump', async (t) => {
  const child = owned(t, new Child([...favoured, 'sh', '-c', 'echo ready; while :; do :; done']));
  await child.waitForLine(/ready/);
  const { pid } = child.process;
  const { nodeVersion, threads } = await surveyFinding(pid, 'real-load');
  assert.deepEqual([nodeVersion, threads.length, threads[0].role], [null, 1, 'main']);
  assert.ok(threads[0].stack.length > 0);
  assert.ok(threads[0].stack.every(({ kind }) => kind === 'native'));

  const { status, stderr } = await runLoopscope(['dump', pid]);
  assert.equal(status, 1);
  assert.match(stderr, new RegExp(`is not Node.js; \`loopscope threads ${pid}\``));
});

test('without the right to trace, the figures still come, and one line says what is missing', () =>
  inMode('infinite-loop', { version: 24 }, async ({ pid }) => {
    const { threads, findings, warnings } = await json(['threads', pid], { wrapper: asNobody });
    const main = threads.find(({ tid }) => tid === pid);
    assert.deepEqual([main.stack, findings], [[], []]);
    assert.ok(main.cpuPercent > 0);
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /^no stacks: .*CAP_SYS_PTRACE/);

    const { status, stderr } = await runLoopscope(['dump', pid], { wrapper: asNobody });
    assert.equal(status, 1);
    assert.match(stderr, /^loopscope: no permission[^\n]*CAP_SYS_PTRACE\n$/);
  }));

test("with only CAP_SYS_PTRACE, what is hidden of another user's sleepers is said", () =>
  inMode('idle', { wrapper: asUser(NOBODY) }, async ({ pid }) => {
    const wrapper = withPtraceOnly;
    const { warnings } = await json(['threads', pid, '-d', 0.05], { wrapper });
    assert.match(warnings.join('\n'), /no native frames.*CAP_DAC_READ_SEARCH/);
    const { engines } = await json(['doctor', pid], { wrapper });
    assert.match(engines.find(({ name }) => name === 'ptrace').remark, /CAP_DAC_READ_SEARCH/);
  }));

test("a target that a debugger holds gets a message with the tracer's pid", (t) =>
  inMode('infinite-loop', {}, async ({ pid }) => {
    const tracer = new Child([compiled(t, 'holder'), pid]);
    try {
      await tracer.waitForLine(/holding/);
      const message = new RegExp(`held by a debugger or tracer, pid ${tracer.process.pid}\\b`);
      const { status, stderr } = await runLoopscope(['dump', pid]);
      assert.equal(status, 1);
      assert.match(stderr, message);
      assert.match((await json(['threads', pid, '-d', 0.05])).warnings[0], message);

      const { engines, fixes } = await json(['doctor', pid]);
      assert.equal(engines.find(({ name }) => name === 'ptrace').fix, 'debugger');
      assert.ok(fixes.some(({ shell }) => shell.endsWith(` ${tracer.process.pid}`)));
    } finally {
      await tracer.kill();
    }
  }));

test('a stopped process is read, and stays stopped', () =>
  inMode('infinite-loop', {}, async ({ pid }) => {
    const inSpin = ({ threads }) => threads[0].stack[0]?.functionName === 'spin';
    await untilComputed(pid);
    assert.ok(inSpin(await json(['dump', pid])));
    process.kill(pid, 'SIGSTOP');
    await untilAsleep(pid);
    const isStopped = ({ threads }) => threads[0].state === 'stopped';
    const dump = await json(['dump', pid]);
    assert.deepEqual([isStopped(dump), inSpin(dump)], [true, true]);
    const survey = await json(['threads', pid, '-d', 0.05]);
    assert.deepEqual([isStopped(survey), survey.cpuHigh], [true, false]);
    const { stdout } = await runLoopscope(['threads', pid, '-d', 0.05]);
    assert.match(stdout, /^CPU is not high, but the main thread is stopped by a signal/m);
  }));

/** Resolves once loopscope waits between two rounds of samples. */
async function sampling({ process: { pid } }) {
  const ppoll = /^271 /;
  while (!ppoll.test(fs.readFileSync(`/proc/${pid}/syscall`, 'utf8'))) await sleep(10);
}

test('Ctrl-C and the exit of the target each end the window with a report', (t) =>
  inMode('real-load', {}, async (target) => {
    const start = () => owned(t, startLoopscope(['threads', target.pid, '--json', '-d', 50]));
    const interrupted = start();
    await sampling(interrupted);
    await interrupted.interrupt();
    assert.equal((await interrupted.report()).exited, false);

    const bereft = start();
    await sampling(bereft);
    await target.kill();
    const { exited, threads } = await bereft.report(2);
    assert.ok(exited && threads.some(({ role }) => role === 'main'));
  }));

test("the page is self-contained, and the target's text stays text", (t) =>
  inMode('markup', {}, async ({ pid }) => {
    const dir = scratchDir(t);
    const file = path.join(dir, 'threads.html');
    await untilComputed(pid);
    const { threads } = await json(['threads', pid, '-d', 0.1, '--html', file]);
    assert.match(JSON.stringify(threads), /<img/);
    const page = fs.readFileSync(file, 'utf8');
    assert.ok(page.includes('&#60;img src=x') && page.includes('&#60;script&#62;'));
    assert.ok(page.includes('prefers-color-scheme: dark'));
    assert.doesNotMatch(page, /`/);
    assert.doesNotMatch(page, /<(script|img|link)\b|url\(|href="[^#]/);

    const { stdout } = await runLoopscope(['threads', pid, '-d', 0.1]);
    assert.ok(!page.includes('\u001b') && !stdout.includes('\u001b'));

    const refused = await runLoopscope(['threads', pid, '-d', 0.01, '--html', dir]);
    assert.equal(refused.status, 1);
    assert.match(refused.stderr, /^loopscope: --html cannot write [^\n]*\n$/);
  }));

const dumps = [
  { mode: 'infinite-loop', version: 22, place: 'spin', syscall: null },
  { mode: 'read', version: 18, place: 'readInput', syscall: 'read' },
  { mode: 'child', version: 24, place: 'waitForChild', syscall: 'epoll_pwait' },
];

for (const { mode, version, place, syscall } of dumps) {
  test(`dump shows the line of a main thread in ${place}`, () =>
    inMode(mode, { version }, async ({ pid }) => {
      await (syscall ? untilAsleep(pid) : untilComputed(pid));
      const { threads } = await json(['dump', pid]);
      assert.deepEqual([threads.length, threads[0].idle, threads[0].syscall], [1, false, syscall]);
      assert.ok(threads[0].stack.every(({ kind, url }) => kind === (url ? 'js' : 'native')));
      assert.deepEqual(placeOf(firstOwnFrame(threads[0].stack)), marked(place));
      const { stdout } = await runLoopscope(['dump', pid]);
      assert.match(stdout, new RegExp(`^ +${place}\\s+${program}:\\d+`, 'm'));
    }));
}

test('dump shows an idle main thread, and the line of a stuck worker', () =>
  inMode('stuck-worker', { version: 20 }, async ({ pid }) => {
    await untilComputed(pid);
    const { threads } = await json(['dump', pid]);
    assert.deepEqual(rolesOf({ threads }), ['main', 'worker']);
    assert.deepEqual([threads[0].idle, threads[0].stack, threads[0].turnAgeMs], [true, [], 0]);
    assert.deepEqual(placeOf(threads[1].stack[0]), marked('spin'));
  }));

test('a wrong command line gets one line and status 1', async () => {
  const lines = [['dump'], ['threads', 'x'], ['threads', 1, 2], ['threads', 1, '-d', 0]];
  for (const args of [...lines, ['dump', 2 ** 30], ['threads', 2 ** 30], ['doctor', 2 ** 30]]) {
    const { status, stdout, stderr } = await runLoopscope(args);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, /^loopscope: [^\n]+; [^\n]+\n$/);
  }
});
