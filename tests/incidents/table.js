// The incidents, and the right answer to each.
//
//   name, program   programs/PROGRAM.js, run with `flags` and `args`, amid a `stage` of stages.js
//   finding         'stall' (the default), 'wake delay', 'advisory' or 'none'
//   cause           a cause, or a list of those that are right
//   partOf          the type of a finding that may stand for its stall
//   culprit         the function; its line ends in "// guilty", or in "// guilty: MARK" with `mark`.
//                   Left out where no line of the program is at fault
//   evidence        for each key a value, a pattern, or a test of the value
//   ongoing         the stall has not ended when the report is made
//   toleranceMs     of the start and length, where the turn is more than one timer's callback
//   also            further assertions, on { found, report, measured }
//   control         any stall that the program did not measure is a false one
//   everyMajor      the end-to-end tests run it on all majors, and not on one
//   since           the first major that has the API;  unavailable: why this machine cannot run it
'use strict';

const assert = require('node:assert/strict');

const { assertNear, cgroupMount } = require('../support');
const stages = require('./stages');

const MB = 2 ** 20;
const HALF_A_CPU = { quotaMs: 100, periodMs: 200 };
const FIFTH_OF_A_CPU = { quotaMs: 20, periodMs: 100 };
const TENTH_OF_A_CPU = { quotaMs: 25, periodMs: 250 };
const DISPLAY_NAME = /\^\(\\w\+\\s\?\)\*\$/;

const atLeast = (min) => Object.assign((value) => value >= min, { text: `at least ${min}` });
const between = (min, max) =>
  Object.assign((value) => value >= min && value <= max, { text: `${min} to ${max}` });

const computing = [
  {
    name: 'nested-loops',
    program: 'recommendations',
    cause: 'cpu-hog',
    culprit: 'affinity',
    evidence: { function: 'affinity' },
    everyMajor: true,
  },
  { name: 'one-costly-line', program: 'mortgage', cause: 'cpu-hog', culprit: 'projectBalance' },
  { name: 'array-shift', program: 'mailer', cause: 'cpu-hog', culprit: 'deliverBatch' },
  { name: 'hog-after-await', program: 'forecast', cause: 'cpu-hog', culprit: 'simulateDemand' },
  {
    name: 'dayjs-time-zones',
    program: 'calendar',
    cause: 'cpu-hog',
    culprit: 'localHours',
    evidence: { package: 'dayjs', library: 'ICU' },
  },
  {
    name: 'sqlite-query',
    program: 'referrals',
    since: 22,
    cause: 'cpu-hog',
    culprit: 'countReferrals',
    evidence: { library: 'SQLite' },
  },
  {
    name: 'addon-computing',
    program: 'storage',
    args: ['checksum'],
    stage: stages.addon,
    cause: 'cpu-hog',
    culprit: 'verifyBlocks',
    mark: 'checksum',
  },
  ...[
    { mark: 'clone', culprit: 'copyDefaults', cause: 'cpu-hog', operation: 'structured clone' },
    { mark: 'vm', culprit: 'applyRule', cause: 'cpu-hog', operation: 'new vm context' },
    { mark: 'tls', culprit: 'trustPartners', cause: 'crypto-heavy', operation: 'TLS context' },
  ].map(({ operation, ...rest }) => ({
    name: `${rest.mark}-per-request`,
    program: 'tenants',
    args: [rest.mark],
    evidence: { operation },
    ...rest,
  })),
  {
    name: 'json-parse',
    program: 'catalog',
    cause: 'json-heavy',
    culprit: 'loadCatalog',
    evidence: { operation: 'JSON.parse' },
    everyMajor: true,
  },
  {
    name: 'json-stringify',
    program: 'export',
    cause: 'json-heavy',
    culprit: 'buildExport',
    evidence: { operation: 'JSON.stringify' },
  },
  {
    name: 'regex-backtracking',
    program: 'signup',
    cause: 'regex-heavy',
    culprit: 'acceptName',
    evidence: { regex: DISPLAY_NAME },
    everyMajor: true,
  },
  {
    name: 'pbkdf2',
    program: 'login',
    cause: 'crypto-heavy',
    culprit: 'checkPassword',
    evidence: { operation: 'pbkdf2' },
    everyMajor: true,
  },
  {
    name: 'scrypt',
    program: 'vault',
    cause: 'crypto-heavy',
    culprit: 'unlockVault',
    evidence: { operation: 'scrypt' },
  },
  {
    name: 'hash',
    program: 'uploads',
    cause: 'crypto-heavy',
    culprit: 'entityTag',
    evidence: { operation: 'hash' },
  },
  ...[
    { codec: 'brotli', culprit: 'encodeForBrowser' },
    { codec: 'zlib', culprit: 'encodeForProxy' },
    { codec: 'zstd', culprit: 'encodeForArchive', since: 22 },
  ].map(({ codec, ...rest }) => ({
    name: codec,
    program: 'responses',
    args: [codec],
    cause: 'compression',
    mark: codec,
    evidence: { codec },
    ...rest,
  })),
  {
    name: 'lazy-require',
    program: 'playground',
    cause: 'module-load',
    culprit: 'compilerVersion',
    evidence: { module: /typescript/ },
  },
  { name: 'throwing', program: 'importer', cause: 'exception-storm', culprit: 'checkRow' },
  {
    name: 'stacks-with-source-maps',
    program: 'tracing',
    flags: ['--enable-source-maps'],
    stage: stages.bundled,
    cause: 'exception-storm',
    culprit: 'queryOrigin',
  },
  {
    name: 'mixed',
    program: 'checkout',
    cause: 'json-heavy',
    culprit: 'readBasket',
    also({ found, measured }) {
      for (const [cause, ms] of Object.entries(measured.partsMs)) {
        const share = found.shares.find((candidate) => candidate.cause === cause);
        assertNear(share?.ms, ms, 10 + 0.2 * ms, `the share of ${cause} in ms`);
        assertNear(share.percentage, (100 * share.ms) / found.durationMs, 5, 'its percentage');
      }
    },
  },
];

const memory = [
  {
    name: 'surviving-objects',
    program: 'history',
    cause: 'gc-pressure',
    culprit: 'recordEvents',
    evidence: { gcKind: /^(scavenge|mark-compact)$/, gcCount: atLeast(1) },
    everyMajor: true,
  },
  {
    name: 'near-heap-limit',
    program: 'sessions',
    // The last keeps V8 from giving up, as it may at any time this near the limit.
    flags: ['--max-old-space-size=100', '--max-semi-space-size=1', '--no-detect-ineffective-gcs-near-heap-limit'],
    cause: 'gc-pressure',
    evidence: {
      gcKind: 'mark-compact',
      heapUsedBytes: between(70 * MB, 104 * MB),
      heapLimitBytes: between(100 * MB, 104 * MB),
    },
  },
  {
    name: 'gc-inside-json-parse',
    program: 'tracks',
    cause: 'json-heavy',
    culprit: 'importTrack',
    also: ({ found }) => assert.ok(found.breakdown.gcMs > 0.1 * found.durationMs, 'GC is counted'),
  },
];

const waiting = [
  {
    name: 'read-file',
    program: 'assets',
    cause: 'sync-io',
    culprit: 'assetSize',
    evidence: { call: /read/, path: /\/bundle\.bin$/ },
    everyMajor: true,
  },
  {
    name: 'flushed-writes',
    program: 'journal',
    cause: 'sync-io',
    culprit: 'commitRecord',
    evidence: { call: /write/, path: /\/journal\.log$/, bytes: atLeast(64 * 1024) },
  },
  {
    name: 'reverse-dns',
    program: 'platform',
    stage: stages.slowResolver,
    cause: 'sync-io',
    culprit: 'libcVersion',
    evidence: { operation: 'DNS lookup' },
  },
  {
    name: 'exec-sync',
    program: 'release',
    cause: 'child-process',
    culprit: 'currentRevision',
    evidence: { command: /(^|\/)sleep$/ },
    everyMajor: true,
  },
  {
    name: 'spawn-from-large-process',
    program: 'thumbnails',
    cause: 'child-process',
    culprit: 'startConverter',
    evidence: { command: /(^|\/)true$/, rssBytes: between(2048 * MB, 2400 * MB) },
  },
  {
    name: 'atomics-wait',
    program: 'bridge',
    cause: 'lock-wait',
    culprit: 'askWorker',
    evidence: { waitedOn: 'Atomics.wait' },
  },
  ...[
    { mark: 'file', culprit: 'openStore', waitedOn: 'file lock' },
    { mark: 'mutex', culprit: 'beginWrite', waitedOn: 'futex' },
  ].map(({ mark, culprit, waitedOn }) => ({
    name: `addon-${mark}-lock`,
    program: 'storage',
    args: [mark],
    stage: stages.addon,
    cause: 'lock-wait',
    culprit,
    mark,
    evidence: { waitedOn },
  })),
  {
    name: 'sqlite-busy',
    program: 'bookings',
    since: 22,
    cause: 'lock-wait',
    culprit: 'saveBooking',
    evidence: { waitedOn: 'sleep', library: 'SQLite' },
  },
  {
    name: 'pino-full-pipe',
    program: 'audit',
    stage: stages.slowReader,
    cause: 'stdout-blocked',
    culprit: 'recordAccess',
    evidence: { descriptor: 'pipe' },
  },
  {
    name: 'pino-retry-sleep',
    program: 'audit',
    args: ['nonblocking'],
    stage: stages.slowReader,
    cause: ['stdout-blocked', 'lock-wait'],
    culprit: 'recordAccess',
    also({ found }) {
      if (found.cause === 'stdout-blocked') assert.equal(found.evidence.descriptor, 'pipe');
      else assert.match(String(found.evidence.package), /^(pino|sonic-boom|atomic-sleep)$/);
    },
  },
  {
    name: 'paused-terminal',
    program: 'progress',
    stage: stages.pausedTerminal,
    cause: 'stdout-blocked',
    culprit: 'showProgress',
    evidence: { descriptor: 'terminal' },
  },
];

const neverYielding = [
  {
    name: 'await-loop',
    program: 'poller',
    cause: 'microtask-starvation',
    culprit: 'waitForLeader',
  },
  {
    name: 'next-tick-loop',
    program: 'retries',
    cause: 'microtask-starvation',
    culprit: 'tryAgain',
  },
  {
    name: 'many-short-callbacks',
    program: 'broadcast',
    cause: 'overload',
    evidence: { callbacks: /notifyFollower|updateBadge|refreshFeed|countView/ },
    toleranceMs: 25,
  },
  {
    name: 'one-long-among-short',
    program: 'broadcast',
    args: ['digest'],
    cause: 'cpu-hog',
    culprit: 'composeDigest',
    toleranceMs: 25,
  },
  {
    name: 'endless-loop',
    program: 'pagination',
    stage: stages.neverEnds,
    cause: 'infinite-loop',
    culprit: 'lastPage',
    evidence: { ageMs: atLeast(1000) },
    ongoing: true,
    everyMajor: true,
  },
  {
    name: 'already-stuck-in-javascript',
    program: 'pagination',
    stage: stages.stuckBeforeAttach,
    cause: 'infinite-loop',
    culprit: 'lastPage',
    ongoing: true,
  },
  {
    name: 'already-stuck-in-regex',
    program: 'signup',
    args: ['forever'],
    stage: stages.stuckBeforeAttach,
    cause: 'regex-heavy',
    culprit: 'acceptName',
    evidence: { regex: DISPLAY_NAME },
    ongoing: true,
  },
  {
    name: 'already-stuck-in-syscall',
    program: 'spool',
    stage: stages.stuckBeforeAttach,
    cause: 'sync-io',
    culprit: 'nextJob',
    evidence: { call: /read/, path: /\/jobs\.fifo$/ },
    ongoing: true,
  },
  {
    name: 'stuck-before-loop-starts',
    program: 'boot',
    stage: stages.stuckAtBoot,
    cause: 'infinite-loop',
    culprit: 'primeTable',
    ongoing: true,
  },
  {
    name: 'slow-before-loop-starts',
    program: 'boot',
    stage: stages.slowBoot,
    cause: 'cpu-hog',
    culprit: 'primeTable',
  },
];

const notTheCode = [
  {
    name: 'half-a-cpu',
    program: 'burst',
    stage: stages.quota(HALF_A_CPU),
    cause: 'cpu-throttled',
    evidence: HALF_A_CPU,
    also({ report }) {
      const cgroup = report.cpu.find(({ source }) => source === 'cgroup');
      assert.deepEqual({ quotaMs: cgroup?.quotaMs, periodMs: cgroup?.periodMs }, HALF_A_CPU);
      assert.ok(cgroup.throttledMs >= 50 && cgroup.throttledPeriods >= 1, 'throttling is counted');
    },
  },
  {
    name: 'slow-code-under-quota',
    program: 'reset',
    stage: stages.quota(FIFTH_OF_A_CPU),
    cause: 'crypto-heavy',
    culprit: 'resetPassword',
    evidence: { machineCause: 'cpu-throttled', operation: 'pbkdf2', ownMs: atLeast(50) },
    // The quota may run out again between the end of the callback and its poll.
    toleranceMs: FIFTH_OF_A_CPU.periodMs,
  },
  {
    name: 'throttled-wake-up',
    program: 'heartbeat',
    stage: stages.sharedQuota(TENTH_OF_A_CPU),
    finding: 'wake delay',
    cause: 'cpu-throttled',
    evidence: TENTH_OF_A_CPU,
    toleranceMs: 10,
  },
  {
    name: 'noisy-neighbour',
    program: 'quotes',
    stage: stages.busyNeighbour,
    cause: 'cpu-starved',
    evidence: { heldBy: /nightly-batch/ },
    // The loop may lose the CPU again between the end of the callback and its poll.
    toleranceMs: 50,
  },
  {
    name: 'starved-wake-up',
    program: 'heartbeat',
    stage: stages.realTimeNeighbour,
    finding: 'wake delay',
    cause: 'cpu-starved',
    evidence: { heldBy: /nightly-batch/ },
    toleranceMs: 10,
  },
  {
    name: 'evicted-pages',
    program: 'geo',
    stage: stages.addon,
    cause: 'paging',
    evidence: { majorFaults: atLeast(32) },
  },
  {
    name: 'sigstop',
    program: 'quotes',
    stage: stages.stoppedBySignal,
    cause: 'stopped',
    evidence: { stoppedBy: 'signal' },
  },
  ...[
    { name: 'freezer-v1', v2: false, mount: cgroupMount('freezer') },
    { name: 'freezer-v2', v2: true, mount: cgroupMount() },
  ].map(({ name, v2, mount }) => ({
    name,
    program: 'quotes',
    stage: stages.frozen({ v2 }),
    unavailable: !mount && 'this cgroup hierarchy is not mounted',
    cause: 'stopped',
    evidence: { stoppedBy: 'freezer' },
  })),
];

const advisories = [
  { cause: 'sync-io', route: 'home', culprit: 'homePage' },
  { cause: 'json-heavy', route: 'basket', culprit: 'showBasket' },
  { cause: 'regex-heavy', route: 'coupon', culprit: 'checkCoupon' },
  { cause: 'crypto-heavy', route: 'token', culprit: 'checkToken' },
  { cause: 'cpu-hog', route: 'shipping', culprit: 'shippingCost' },
  { cause: 'gc-pressure', route: 'visits', flags: ['--max-semi-space-size=2'] },
].map(({ route, ...rest }) => ({
  name: `advisory-${rest.cause}`,
  program: 'storefront',
  args: [route],
  finding: 'advisory',
  mark: route,
  ...rest,
}));

const controls = [
  {
    name: 'idle',
    program: 'idle',
    finding: 'none',
    also: ({ report }) => assert.deepEqual(report.advisories, []),
  },
  {
    name: 'busy-but-healthy',
    program: 'status',
    finding: 'none',
    also: ({ report }) => assert.ok(report.loops[0].utilization > 0.5, 'the loop is seen busy'),
  },
  { name: 'misleading-names', program: 'misnamed', cause: 'cpu-hog', culprit: 'parseJsonSync' },
  {
    name: 'stall-that-sets-timers',
    program: 'reminders',
    cause: 'cpu-hog',
    culprit: 'planReminder',
  },
  {
    name: 'constant-deoptimisation',
    program: 'tariffs',
    flags: ['--allow-natives-syntax'],
    cause: 'cpu-hog',
    culprit: 'applyTariffs',
  },
  {
    name: 'rare-stall-beside-hot-function',
    program: 'dashboard',
    cause: 'cpu-hog',
    culprit: 'rebuildIndex',
    also({ report }) {
      assert.equal(report.heavyFunctions[0].functionName, 'drawTile');
      assert.equal(report.blockingPatterns[0].culprit?.functionName, 'rebuildIndex');
    },
  },
  { name: 'stall-in-spinning-loop', program: 'game', cause: 'cpu-hog', culprit: 'planRoutes' },
  {
    name: 'out-of-memory',
    program: 'orders',
    flags: ['--max-old-space-size=64', '--max-semi-space-size=4'],
    stage: stages.dies,
    cause: 'gc-pressure',
    partOf: 'out-of-memory',
    culprit: 'collectOrders',
  },
].map((incident) => ({ ...incident, control: true }));

const causes = [...computing, ...memory, ...waiting, ...neverYielding, ...notTheCode];

module.exports = {
  advisories,
  causes,
  controls,
  incidents: [...causes, ...advisories, ...controls],
};
