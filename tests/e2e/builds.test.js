// Builds of Node other than the latest official ones.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { cacheDir, nodePath, observe, runLoopscope, stallDuring, startLoopscope, versions, withTarget } = require('../support');
const { assertFaults, favoured, orders, scratchDir } = require('../support/deployed');

async function assertDiagnosed(node, beforeAttach = () => {}, warning = /^$/) {
  const version = execFileSync(node, ['--version'], { encoding: 'utf8' }).trim().slice(1);
  const run = await withTarget(orders, { node, wrapper: favoured }, (target) => {
    beforeAttach();
    return observe(target);
  });
  assertFaults(run);
  assert.equal(run.report.targets[0].nodeVersion, version);
  assert.match(run.report.warnings.join('\n'), warning);
}

for (const version of versions.early) {
  test(`the early release ${version}`, () => assertDiagnosed(nodePath(version)));
}

test("Debian's libnode.so", () => assertDiagnosed(nodePath('debian')));

test('promise jobs are told from callbacks where builtins have no symbols', async () => {
  const awaitLoop = require.resolve('../incidents/programs/poller');
  const options = { version: 'debian', wrapper: favoured };
  const { report, measured } = await withTarget(awaitLoop, options, observe);
  const causes = stallDuring(report, measured.spans[0]).shares.map(({ cause }) => cause);
  assert.ok(causes.includes('microtask-starvation'), causes.join());
});

const noConda =
  !fs.existsSync(path.join(cacheDir, 'node', 'conda')) && 'it is fetched only with micromamba';
test("conda-forge's build", { skip: noConda }, () => assertDiagnosed(nodePath('conda')));

test('a stripped binary, under another name', (t) => {
  const node = path.join(scratchDir(t), 'api-server');
  execFileSync('strip', ['-o', node, nodePath(24)]);
  return assertDiagnosed(node, undefined, /^[^\n]* lacks the symbols of V8's collector[^\n]*$/);
});

test('a binary that a deploy has deleted, and replaced by another version', (t) => {
  const node = path.join(scratchDir(t), 'node');
  fs.copyFileSync(nodePath(22), node);
  return assertDiagnosed(node, () => {
    fs.rmSync(node);
    fs.symlinkSync(nodePath(18), node);
  });
});

// No registry has such a build. This one only says so, in the constant by which they are known.
test('pointer compression is named as the reason for missing names', (t) => {
  const node = path.join(scratchDir(t), 'node');
  fs.copyFileSync(nodePath(24), node);
  const options = { encoding: 'utf8', maxBuffer: Infinity };
  const [, address] = execFileSync('nm', ['-D', '--no-sort', node], options).match(/^(\w+) \w v8dbg_TaggedSize$/m);
  const [, start, offset] = execFileSync('readelf', ['-SW', node], options).match(/ \.data +\w+ +(\w+) (\w+)/);
  const fd = fs.openSync(node, 'r+');
  fs.writeSync(fd, Buffer.of(4), 0, 1, parseInt(address, 16) - parseInt(start, 16) + parseInt(offset, 16));
  fs.closeSync(fd);

  return withTarget(orders, { node, wrapper: favoured }, async (target) => {
    const { report, measured } = await observe(target);
    assert.match(report.warnings.join('\n'), /pointer compression.*--perf-basic-prof/);
    assert.equal(stallDuring(report, measured['json-heavy']).cause, 'json-heavy');
    const { checks } = await startLoopscope(['doctor', target.pid, '--json']).report();
    const { found, fix } = checks.find(({ name }) => name === 'jsNames');
    assert.match(`${found} ${fix}`, /pointer compression.* perf-map$/);
    assert.match((await runLoopscope(['heap', target.pid])).stderr, /pointer compression/);
  });
});
