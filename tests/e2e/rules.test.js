// The CI rules on recordings and saved reports. ci-recipe.test.js has them live.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { assertRefused, nodePath, root, runLoopscope, startLoopscope } = require('../support');
const { owned, scratchDir } = require('../support/deployed');

const incident = (name) => `${root}/tests/incidents/recordings/${name}`;
const withRequests = `${root}/tests/recordings/version-1-requests`;

/** The exit status, and then the reason of each result. */
async function judge(...args) {
  const { status, stdout, stderr } = await runLoopscope([...args, '--json']);
  assert.notEqual(status, 1, stderr);
  const [document] = stdout.split(/^(?=\{"type":"comparison")/m).filter(Boolean);
  const { rules } = JSON.parse(document);
  for (const { message } of rules) assert.match(message, /\.$/);
  return [status, ...rules.map(({ reason }) => reason)];
}

/** Gives a function that saves a healthy report with these members replaced, and gives its path. */
function reportsIn(t) {
  const dir = scratchDir(t);
  const loops = [{ role: 'main', watchedMs: 10_000, stallCount: 0, stalledMs: 0, turns: { maxMs: 9 } }];
  const healthy = { engine: 'ebpf', thresholdMs: 50, window: { durationMs: 10_000 }, loops };
  let count = 0;
  return (members) => {
    const file = `${dir}/${count++}.json`;
    fs.writeFileSync(file, JSON.stringify({ ...healthy, ...members }));
    return file;
  };
}

const route = (name, ms, more) => {
  const [, method, path] = name.match(/(\S+) (.*)/);
  return { method, route: path, count: 100, p50Ms: ms / 2, p95Ms: ms, p99Ms: ms, maxMs: 2 * ms, ...more };
};

test('a warm-up leaves out the start, and a run that was all warm-up does not pass', async () => {
  const boot = ['report', incident('slow-before-loop-starts'), '--fail-on-stall', 100];
  assert.deepEqual(await judge(...boot), [3, 'long-turn']);
  assert.deepEqual(await judge(...boot, '--warm-up', '1h'), [4, 'all-warm-up']);
  const stuck = ['report', incident('stuck-before-loop-starts'), '--fail-on-stall', 100];
  assert.deepEqual(await judge(...stuck, '--warm-up', '200ms'), [4, 'all-warm-up']);

  const recording = `${root}/tests/recordings/version-1`;
  const reportOf = async (...args) => JSON.parse((await runLoopscope(['report', recording, '--json', ...args])).stdout);
  const { stalls, window } = await reportOf();
  const longest = stalls.reduce((a, b) => (b.durationMs > a.durationMs ? b : a));
  const warmUp = ['--warm-up', `${Math.ceil(longest.startMs + 100 - window.startMs)}ms`];
  const rest = await reportOf(...warmUp);
  const later = stalls.filter(({ startMs }) => startMs > longest.startMs + longest.durationMs);
  assert.ok(later.length > 0);
  assert.deepEqual(rest.stalls, later);
  assert.equal(rest.warmUp.stallCount, stalls.length - later.length);
  assert.match(rest.remarks.join(), /A warm-up of .* is left out/);
  assert.deepEqual(await judge('compare', recording, recording, '--fail-on-stall', 800, ...warmUp), [0, 'within-limit']);
});

test("--ignore-machine passes the machine's stalls, and not the code's", async () => {
  for (const name of ['sigstop', 'noisy-neighbour', 'freezer-v2', 'evicted-pages']) {
    const command = ['report', incident(name), '--fail-on-stall', 50];
    assert.match((await runLoopscope(command)).stderr, /failed: .* not the code's fault; --ignore-machine/, name);
    assert.deepEqual(await judge(...command, '--ignore-machine'), [0, 'within-limit'], name);
  }
  const slow = ['report', incident('slow-code-under-quota'), '--fail-on-stall', 50, '--ignore-machine'];
  assert.deepEqual(await judge(...slow), [3, 'long-turn']);
});

test("--ignore-machine takes the machine's part out of a stall, or says that it cannot", async (t) => {
  const save = reportsIn(t);
  const stalls = [{ cause: 'cpu-hog', durationMs: 400, breakdown: { runQueueMs: 320 } }];
  const on = (members, limit) => judge('compare', save(), save(members), '--ignore-machine', '--fail-on-stall', limit);
  assert.deepEqual(await on({ stalls }, 100), [0, 'within-limit']);
  assert.deepEqual(await on({ stalls }, 80), [3, 'long-turn']);
  assert.deepEqual(await on({ stalls, omitted: { stalls: 1 } }, 100), [4, 'stalls-omitted']);
  assert.deepEqual(await on({}, 5), [4, 'turn-under-threshold']);
});

test('no rule passes turns that were not timed, or a worker that is stuck', async (t) => {
  const save = reportsIn(t);
  const on = (members, limit) => judge('compare', save(), save(members), '--fail-on-stall', limit);
  const loops = (busyMs) => [{ role: 'main', turns: { maxMs: 9 } }, { role: 'worker', watchedMs: 1000, utilization: busyMs / 1000, turns: { maxMs: 0 } }];
  assert.deepEqual(await on({ loops: loops(400) }, 20), [4, 'turns-not-timed']);
  assert.deepEqual(await on({ loops: loops(400) }, 50), [0, 'within-limit']);
  assert.deepEqual(await on({ loops: loops(5) }, 20), [0, 'within-limit']);
  const stalls = [{ cause: 'infinite-loop', role: 'worker', durationMs: 2000, ongoing: true }];
  assert.deepEqual(await on({ stalls }, '5s'), [4, 'not-all-seen']);
});

test('budgets', async (t) => {
  const save = reportsIn(t);
  const routes = [
    route('GET /users/:id', 40),
    route('GET /users/export', 900),
    route('POST /graphql (Monthly)', 300),
    route('GET /pay', 1, { failed: 60 }),
    route('GET /left', 1, { p50Ms: null }),
  ];
  const members = { routes, blockingPatterns: [{ type: 'requests-failing', method: 'GET', route: '/pay' }] };
  const run = save(members);
  const on = (file, budget, ...more) => judge('compare', file, file, '--budget', budget, ...more);
  for (const [budget, ...expected] of [
    ['GET /users/:userId p95=40ms errors=0', 0, 'within-limit'],
    [' get  /users/:id  P95 <= 0.03 s, max<70 ', 3, 'over-budget', 'over-budget'],
    ['/users/* p99=100', 3, 'over-budget'],
    ['/admin* p95=100', 4, 'route-not-seen'],
    ['/*/export p95=100', 3, 'over-budget'],
    ['/users/*/edit p95=100', 4, 'route-not-seen'],
    ['POST * p95=100', 3, 'over-budget'],
    ['/graphql p95=100', 3, 'over-budget'],
    ['POST /graphql (Yearly) p95=100', 4, 'route-not-seen'],
    ['POST /users/:id p95=100', 4, 'route-not-seen'],
    ['/users/7 p95=100', 4, 'route-not-seen'],
    ['/pay p95=100', 3, 'route-fails'],
    ['/pay p95=100 errors=60%', 0, 'within-limit'],
    ['errors=1%', 3, 'over-budget'],
    ['/left p95=100', 4, 'no-answer'],
  ]) {
    assert.deepEqual(await on(run, budget), expected, budget);
  }
  const delayed = save({ routes, wakeDelays: [{ durationMs: 60 }] });
  assert.deepEqual(await on(delayed, '/users/:id p95=10', '--ignore-machine'), [4, 'may-be-machine']);
  assert.deepEqual(await on(delayed, '/graphql p95=10', '--ignore-machine'), [3, 'over-budget']);
  assert.deepEqual(await on(save({ routes, requestTotals: { lost: 1 } }), '/graphql p95=1s'), [4, 'not-all-seen']);
  assert.deepEqual(await judge('report', incident('idle'), '--budget', 'p95=1s'), [4, 'requests-not-followed']);

  const { status, stdout, stderr } = await runLoopscope(['report', withRequests, '--budget', '/typo p95=1s']);
  assert.equal(status, 4);
  assert.match(stdout, /^Rules\n +UNSURE +--budget '\/typo p95=1s': No request to that route/m);
  assert.match(stderr, /is unsure: .* The run has (GET|POST) \//);
});

test('regressions', async (t) => {
  const against = (baseline, run, ...more) =>
    judge('report', incident(run), '--compare', incident(baseline), '--fail-on-regression', ...more);
  assert.deepEqual(await against('idle', 'pbkdf2'), [3, 'new-finding']);
  assert.deepEqual(await against('pbkdf2', 'pbkdf2'), [0, 'within-limit']);
  assert.deepEqual(await against('pbkdf2', 'idle'), [0, 'within-limit']);
  assert.deepEqual(await against('idle', 'advisory-json-heavy'), [0, 'within-limit']);
  assert.deepEqual(await against('idle', 'sigstop'), [3, 'new-finding']);
  assert.deepEqual(await against('idle', 'sigstop', '--ignore-machine'), [0, 'within-limit']);

  const save = reportsIn(t);
  const routed = (ms, more) => ({ routes: [route('GET /a', ms, more)] });
  const failing = (ms) => ({ ...routed(ms, { failed: 30 }), blockingPatterns: [{ type: 'requests-failing', method: 'GET', route: '/a' }] });
  const stalled = (durationMs, stalledMs) => ({
    stalls: [{ cause: 'cpu-hog', durationMs }],
    loops: [{ role: 'main', watchedMs: 10_000, stallCount: 1, stalledMs }],
  });
  for (const [before, after, ...expected] of [
    [routed(3), routed(12), 0, 'within-limit'],
    [routed(30), routed(60), 3, 'slower-route'],
    [routed(30), routed(3, { failed: 50 }), 3, 'more-errors'],
    [routed(30), { routes: [route('GET /b', 3)] }, 4, 'route-not-seen'],
    [routed(30), {}, 4, 'settings-differ'],
    [{}, failing(30), 4, 'settings-differ'],
    [failing(30), failing(30), 0, 'within-limit'],
    [failing(30), failing(2000), 3, 'slower-route'],
    [{ ...routed(30), state: 'crashed' }, failing(30), 4, 'baseline-incomplete'],
    [{}, { thresholdMs: 100 }, 4, 'settings-differ'],
    [stalled(60, 60), stalled(95, 95), 0, 'within-limit'],
    [stalled(60, 60), stalled(200, 200), 3, 'longer-stall'],
    [stalled(60, 60), stalled(60, 900), 3, 'more-time-stalled'],
    [{ quality: { blindMs: 5 } }, {}, 4, 'baseline-incomplete'],
    [{ warmUp: { over: false } }, {}, 4, 'baseline-incomplete'],
    [{}, { quality: { blindMs: 5 } }, 4, 'not-all-seen'],
    [{}, { state: 'crashed' }, 2, 'crash'],
  ]) {
    const result = await judge('compare', save(before), save(after), '--fail-on-regression');
    assert.deepEqual(result, expected, JSON.stringify([before, after]));
  }
});

test('options that would do nothing, or that may mean two things, are refused', async (t) => {
  const saved = reportsIn(t)();
  const report = ['report', withRequests];
  for (const [args, message] of [
    [[...report, '--fail-on-regression'], /has no baseline/],
    [[...report, '--ignore-machine'], /changes only what fails/],
    [[...report, '--budget', 'GET /a'], /limits for p50/],
    [[...report, '--budget', 'GET /a p90=5 p95=9'], /limits for p50/],
    [[...report, '--budget', '/a p95=soon'], /p95 cannot be 'soon'/],
    [[...report, '--budget', '/a p95=5 /b p99=9'], /p95 cannot be '5 \/b'/],
    [[...report, '--budget', '/a errors=5'], /share of the requests/],
    [['compare', saved, saved, '--warm-up', 5], /cannot be taken out of the report/],
    [[process.pid, '--stop'], /only a program that loopscope has started/],
    [[process.pid, '--watch', '-d', 5, '--budget', 'p95=5'], /whole run/],
  ]) {
    await assertRefused(args, message);
  }
});

test('a server that timeout has ended gets a hint of --stop', async () => {
  const { stderr } = await runLoopscope(['--', 'timeout', 0.3, nodePath(), '-e', 'setInterval(() => {}, 1000)']);
  assert.match(stderr, /exited with status 124\n.*use `-d TIME --stop`/);
});

test('--stop also ends the server that a shell has started', async (t) => {
  const server = `${nodePath()} -e 'setInterval(() => console.log("ready"), 200)'; true`;
  const loopscope = owned(t, startLoopscope(['--stop', '--', 'sh', '-c', `trap : INT; ${server}`]));
  await loopscope.waitForLine(/^ready/);
  // The output that they share closes only once the server has gone.
  const { status, stderr } = await loopscope.interrupt();
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stderr, /was killed|runs on unwatched/);
});
