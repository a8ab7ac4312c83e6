// JavaScript frames against V8's own account of them, and from perf maps.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const { majorOf, markedLines, observe, stallDuring, versions, withTarget } = require('../support');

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

/** The compiler's functions in a profile of V8's, most self time first, and the calls among them. */
function readProfile({ nodes }) {
  const ours = nodes.filter(({ callFrame }) => callFrame.url.endsWith(typescript));
  const nameOf = new Map(ours.map(({ id, callFrame }) => [id, callFrame.functionName]));
  const hits = new Map();
  const calls = new Set();
  for (const { id, hitCount, children = [] } of ours) {
    hits.set(nameOf.get(id), (hits.get(nameOf.get(id)) ?? 0) + hitCount);
    for (const child of children) calls.add(`${nameOf.get(id)} > ${nameOf.get(child)}`);
  }
  return { hottest: [...hits.keys()].sort((a, b) => hits.get(b) - hits.get(a)), calls };
}

const isNamedInCompiler = ({ url, functionName }) => url === typescript && /^\w/.test(functionName);

/** The calls from one named function of the compiler to another, in a stack that is outermost first. */
function callsIn(stack) {
  return stack.slice(1).flatMap((callee, index) => {
    const pair = [stack[index], callee];
    return pair.every(isNamedInCompiler)
      ? [pair.map((frame) => frame.functionName).join(' > ')]
      : [];
  });
}

for (const version of versions.latest) {
  test(`frames in the TypeScript compiler agree with V8's profiler on Node ${version}`, async () => {
    // In another process, since the profiler makes V8 keep positions that it would otherwise drop.
    const { profile } = await withTarget(compiler, { version, args: ['profile'] }, (target) =>
      target.run(),
    );
    const v8 = readProfile(profile);
    const { report, measured } = await withTarget(compiler, { version }, observe);

    const { jsFrames: total, unnamedJsFrames: unnamed } = report.quality;
    assert.ok(total > 5000 && unnamed <= 0.01 * total, `${unnamed} of ${total} frames are unnamed`);

    const stall = stallDuring(report, measured.spans[0]);
    assert.equal(stall.culprit.functionName, 'compileModule');

    const hottest = report.heavyFunctions
      .filter(isNamedInCompiler)
      .slice(0, 10)
      .map(({ functionName }) => functionName);
    const alsoHot = shareIn(hottest, new Set(v8.hottest.slice(0, 150)));
    assert.ok(
      alsoHot >= 0.6,
      `ours: ${hottest.join(' ')}\nV8's: ${v8.hottest.slice(0, 20).join(' ')}`,
    );

    const stacks = [jsFrames(stall).reverse(), ...report.callStacks.map(({ stack }) => stack)];
    const calls = stacks.flatMap(callsIn);
    const unknown = calls.filter((call) => !v8.calls.has(call));
    assert.ok(calls.length >= 10, `only ${calls.length} calls to compare`);
    assert.ok(shareIn(calls, v8.calls) >= 0.9, `V8 never saw ${unknown.join(', ')}`);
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
