// JavaScript frames against V8's own account of them, and from perf maps.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const { majorOf, markedLines, observe, stallDuring, versions, withTarget } = require('../support');
const { scratchDir } = require('../support/deployed');

const ledger = require.resolve('../incidents/references/ledger');
const compiler = require.resolve('../incidents/references/compiler');
const plugins = require.resolve('../incidents/references/plugins');
const typescript = require.resolve('typescript');

const TIERS = [
  { name: 'the interpreter', flags: ['--no-opt', '--no-maglev', '--no-sparkplug'] },
  { name: 'Sparkplug', flags: ['--no-opt', '--no-maglev', '--sparkplug', '--always-sparkplug'] },
  { name: 'Maglev', flags: ['--maglev', '--no-turbofan'], since: 24 },
  { name: 'TurboFan with inlining', flags: ['--no-maglev'] },
  { name: 'TurboFan without inlining', flags: ['--no-maglev', '--no-turbo-inlining'] },
];

// Node 18 refuses the flag of a compiler that it does not have.
const flagsFor = (version, flags) =>
  flags.filter((flag) => flag !== '--no-maglev' || majorOf(version) > 18);
const jsFrames = (stall) => stall.stack.filter(({ kind, url }) => kind === 'js' && url);
const position = ({ functionName, url, lineNumber, columnNumber }) => ({
  functionName,
  url,
  lineNumber,
  columnNumber,
});
const shareIn = (items, known) => items.filter((item) => known.has(item)).length / items.length;

for (const version of versions.latest) {
  for (const tier of TIERS.filter(({ since = 0 }) => majorOf(version) >= since)) {
    const flags = flagsFor(version, tier.flags);
    test(`frames of ${tier.name} agree with Error().stack on Node ${version}`, () =>
      withTarget(ledger, { version, flags }, async (target) => {
        const { report, measured } = await observe(target);
        const [leaf, ...callers] = jsFrames(stallDuring(report, measured.spans[0]));
        const [expectedLeaf, ...expectedCallers] = target.ready.expectedStack;
        assert.deepEqual(
          [leaf.functionName, leaf.url, leaf.lineNumber],
          [expectedLeaf.functionName, ledger, markedLines(ledger)[0]],
        );
        assert.deepEqual(callers.slice(0, expectedCallers.length).map(position), expectedCallers);
      }));
  }
}

/**
 * The named functions of the compiler in a .cpuprofile: the share of its time that each is on
 * the stack, and the samples under each call from one to another.
 */
function readProfile({ nodes, samples, timeDeltas }) {
  const parents = new Map(nodes.flatMap((node) => node.children?.map((id) => [id, node]) ?? []));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const nameOf = ({ callFrame: { url, functionName } }) =>
    url.endsWith(typescript) && /^\w/.test(functionName) ? functionName : undefined;
  const stackOf = (node) => (node ? [...stackOf(parents.get(node.id)), nameOf(node)] : []);
  // Samples are not evenly spaced: each lasts until the next. A longer gap is a pause of the machine.
  const timed = samples
    .map((id, index) => ({ stack: stackOf(byId.get(id)), us: Math.min(timeDeltas[index + 1] ?? 0, 10_000) }))
    .filter(({ stack }) => stack.some(Boolean));
  const totalUs = timed.reduce((sum, { us }) => sum + us, 0);
  const shares = new Map();
  for (const { stack, us } of timed) {
    for (const name of new Set(stack.filter(Boolean))) shares.set(name, (shares.get(name) ?? 0) + us / totalUs);
  }
  const callsIn = (stack) =>
    stack.flatMap((name, index) => (name && stack[index + 1] ? `${name} > ${stack[index + 1]}` : []));
  return { shares, calls: timed.flatMap(({ stack }) => callsIn(stack)) };
}

for (const version of versions.latest) {
  test(`frames in the TypeScript compiler agree with V8's profiler on Node ${version}`, async (t) => {
    const file = path.join(scratchDir(t), 'compiler.cpuprofile');
    const watch = (args, flags = []) =>
      withTarget(compiler, { version, args, flags }, async (target) => ({
        ...(await observe(target, { args: ['--save-profile', file] })),
        ours: readProfile(JSON.parse(fs.readFileSync(file, 'utf8'))),
      }));
    // Shares are compared within one run, since they depend on what V8 happens to optimize first.
    // Nothing is inlined there, so that V8 has no frames to lose.
    const profiled = await watch(['profile'], flagsFor(version, ['--no-turbo-inlining', '--no-maglev']));
    // Names come from another, since the profiler makes V8 keep positions that it would drop.
    const { report, measured, ours } = await watch([]);

    const { jsFrames: total, unnamedJsFrames: unnamed } = report.quality;
    assert.ok(total > 5000 && unnamed <= 0.01 * total, `${unnamed} of ${total} frames are unnamed`);
    assert.equal(stallDuring(report, measured.spans[0]).culprit.functionName, 'compileModule');

    const v8 = readProfile(profiled.measured.profile);
    const heavy = [...v8.shares].filter(([, share]) => share >= 0.2);
    const gaps = heavy.map(([name, share]) => Math.abs(profiled.ours.shares.get(name) - share));
    assert.ok(heavy.length >= 20, `only ${heavy.length} functions to compare`);
    const meanGap = gaps.reduce((sum, gap) => sum + gap) / gaps.length;
    assert.ok(meanGap <= 0.15, `the shares of ${heavy.join(' ')} are off by ${gaps.join(' ')}`);

    const seen = new Set(v8.calls);
    // V8's profile sometimes lacks every frame of some functions, though their callees are there.
    const comparable = ours.calls.filter((call) => call.split(' > ').every((name) => v8.shares.has(name)));
    assert.ok(comparable.length >= ours.calls.length / 2, `V8 knows both ends of ${comparable.length} of ${ours.calls.length} calls`);
    const known = shareIn(comparable, seen);
    const unseen = [...new Set(comparable)].filter((call) => !seen.has(call)).slice(0, 40);
    assert.ok(known >= 0.9, `V8 saw only ${known} of the calls, and not ${unseen.join(', ')}`);
  });
}

for (const version of versions.latest) {
  test(`a perf map alone names code from before and after the attach on Node ${version}`, async (t) => {
    // V8 also writes a log to the working directory.
    const cwd = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-perf-map-'));
    t.after(() => fs.rmSync(cwd, { recursive: true }));
    // A perf map cannot tell what was inlined.
    const flags = flagsFor(version, ['--perf-basic-prof', '--no-turbo-inlining', '--no-maglev']);
    const { report, measured } = await withTarget(plugins, { version, flags, cwd }, (target) => {
      t.after(() => fs.rmSync(`/tmp/perf-${target.pid}.map`));
      return observe(target, { args: ['--js-names', 'perf-map'] });
    });
    const culprits = measured.spans.map((span) => stallDuring(report, span).culprit);
    assert.deepEqual(
      culprits.map((culprit) => [culprit?.functionName, culprit?.url]),
      [
        ['builtInFilter', plugins],
        ['compute', require.resolve('../incidents/programs/data')],
      ],
    );
  });
}
