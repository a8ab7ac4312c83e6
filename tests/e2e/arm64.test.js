// The cross-built static binary on arm64, with the oldest and the newest Node major, in one guest.
// The guest has its own clock, so the load of this machine changes nothing that it sees.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { describeMiss, judge } = require('../incidents/judge');
const { programPath } = require('../incidents/stages');
const { incidents } = require('../incidents/table');
const { faultsOf } = require('../leaks/judge');
const { markedLines, root, startLoopscope, versions } = require('../support');
const { scratchDir } = require('../support/deployed');
const { runScriptInGuest } = require('../support/guest');
const { make } = require('../support/make');

const VERSIONS = [versions.latest[0], versions.latest.at(-1)];
// In V8's own code, in generated code, and in a system call.
const STALLS = ['json-parse', 'hog-after-await', 'exec-sync'].map((name) => incidents.find((one) => one.name === name));
const ASPECTS = ['cause', 'function', 'line', 'evidence'];
// Those that need the machine itself.
const UNIT_TESTS = ['stop_test', 'unwind_test'];
const LIMIT_MS = 900_000;

const foreignRecording = path.join(root, 'tests/recordings/version-1-requests');
const cacheClient = require.resolve('./programs/h2-cache');

const reportOn = (dir) => startLoopscope(['report', dir, '--json'], { env: { TZ: 'UTC' } }).report();

function assertStalls({ report, measured }, engine) {
  const misses = STALLS.flatMap((incident, index) =>
    judge(incident, { report, measured: measured[index] }, { toleranceMs: Infinity, blindSpots: [] })
      .filter(({ ok, aspect }) => !ok && ASPECTS.includes(aspect))
      .map((miss) => `${incident.name}: ${describeMiss(miss)}`),
  );
  assert.deepEqual([report.engine, misses], [engine, []]);
}

const cases = {
  'eBPF gives each stall its cause, function and line': ({ ebpf }) => assertStalls(ebpf, 'ebpf'),
  'so does ptrace': ({ ptrace }) => assertStalls(ptrace, 'ptrace'),

  // Which line is blamed depends on the samples drawn, and on whether V8 has begun to allocate old.
  'heap names the class and the holder, and samples allocations'({ heap }) {
    assert.deepEqual(faultsOf('sessions.js', heap, { withSites: false }), []);
    const functions = heap.allocationSites.map(({ frame }) => frame.functionName);
    assert.ok(functions.includes('remember') || functions.includes('Session'), functions.join());
  },

  'dump names what is awaited'({ dump: { pending } }) {
    const { awaits, frame } = pending.find(({ kind }) => kind === 'async-function');
    const [line] = markedLines(cacheClient, 'awaitStock');
    assert.deepEqual([awaits, frame.functionName, frame.lineNumber], ['exports.stock', 'awaitStock', line]);
    const servers = pending.filter(({ kind }) => kind === 'server').map(({ name }) => name);
    assert.ok(servers.includes('127.0.0.1:8081'), servers.join());
  },

  '--requests follows HTTP/1, HTTP/2, the thread pool and a database call'({ ebpf: { report, stderr } }) {
    assert.doesNotMatch(stderr, /cannot be probed/);
    const requests = report.requests.map((one) => [one.path, one.status]);
    assert.deepEqual(requests.sort(), [['/orders', 200], ['/prices', 200]]);
    const waits = report.slowIOEvents.map(({ type, caller }) => `${type} ${path.basename(caller?.url ?? '')}`);
    assert.ok(waits.includes('reply slow-request.js') && waits.includes('file slow-request.js'), waits.join());
    const call = report.calls.find(({ protocol }) => protocol === 'redis');
    assert.deepEqual([call?.target, call?.caller?.functionName], ['127.0.0.1:6379', 'readPrice']);
  },

  async 'its recording gives the same report here'({ ebpf: { files, report } }, t) {
    const dir = scratchDir(t);
    for (const [name, content] of files) fs.writeFileSync(path.join(dir, name), content, 'base64');
    assert.deepEqual(await reportOn(dir), report);
  },
};

test('on arm64', async (t) => {
  const builtAs = (name) => `build/static${process.arch === 'arm64' ? '' : '-arm64'}/${name}`;
  await make(['static', ...UNIT_TESTS.map(builtAs), 'ARCH=arm64']);
  const stallPrograms = STALLS.map(({ program }) => programPath(program));
  const results = await runScriptInGuest(require.resolve('./programs/guest-arm64'), {
    arch: 'arm64',
    series: '6.1',
    version: VERSIONS[0],
    otherVersions: VERSIONS,
    args: [JSON.stringify({ foreignRecording, versions: VERSIONS, stallPrograms, unitTests: UNIT_TESTS })],
    programs: Object.fromEntries(UNIT_TESTS.map((name) => [name, path.join(root, builtAs(name))])),
    memory: '2G',
    hasOwnClock: true,
    limitMs: LIMIT_MS,
  });
  const seen = JSON.parse(results.seen);

  await t.test('a recording of amd64 gives the same report', async () =>
    assert.deepEqual(seen.foreignReport, await reportOn(foreignRecording)),
  );
  for (const name of UNIT_TESTS) {
    await t.test(`${name} passes`, () => assert.equal(seen[name].status, 0, seen[name].stderr));
  }
  for (const version of VERSIONS) {
    for (const [title, check] of Object.entries(cases)) {
      await t.test(`Node ${version}: ${title}`, (subtest) => check(seen[version], subtest));
    }
  }
});
