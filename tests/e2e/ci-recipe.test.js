// The recipe of docs/guide/ci.md, as it stands, on an Express service: healthy twice, then faulty.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { Child, loopscopePath, nodePath, root } = require('../support');
const { after, owned, scratchDir } = require('../support/deployed');

const service = require.resolve('./programs/catalog-service');
const [, recipe] = fs.readFileSync(`${root}/docs/guide/ci.md`, 'utf8').match(/^```sh\n([^]*?)^```/m);

test('the recipe passes a healthy service, and fails a faulty one', async (t) => {
  const dir = scratchDir(t);
  // The tests run as root, on machines that need not have sudo.
  fs.writeFileSync(`${dir}/sudo`, '#!/bin/sh\nexec "$@"\n', { mode: 0o755 });
  fs.symlinkSync(loopscopePath, `${dir}/loopscope`);
  const env = { PATH: `${dir}:${path.dirname(nodePath())}:${process.env.PATH}`, WARM_UP: '2s', DURATION: '2s' };

  async function runRecipe(faulty) {
    fs.writeFileSync(`${dir}/server.js`, `require(${JSON.stringify(service)})({ faulty: ${faulty} });`);
    const command = ['unshare', '--net', ...after('ip link set lo up'), 'sh', '-ec', recipe];
    const { status, stderr } = await owned(t, new Child(command, { cwd: dir, env })).wait();
    const [report] = fs.readFileSync(`${dir}/run.json`, 'utf8').split(/^(?=\{"type":"comparison")/m);
    return { status, stderr, report: JSON.parse(report), markdown: fs.readFileSync(`${dir}/loopscope.md`, 'utf8') };
  }
  const outcomesOf = ({ rules }) => rules.map(({ outcome }) => outcome);

  const first = await runRecipe(false);
  assert.equal(first.status, 0, first.stderr);
  assert.deepEqual(outcomesOf(first.report), ['passed', 'passed']);
  assert.ok(first.report.warmUp.stallCount >= 1, 'the imports stall the loop');
  assert.match(first.markdown, /\*\*PASSED\*\* `--budget .* GET `\/products\/:\w+` had p95 .* in [\d,]+ requests/);

  fs.copyFileSync(`${dir}/run.json`, `${dir}/baseline.json`);
  const second = await runRecipe(false);
  assert.equal(second.status, 0, second.stderr);
  assert.deepEqual(outcomesOf(second.report), ['passed', 'passed', 'passed']);

  const faulty = await runRecipe(true);
  assert.equal(faulty.status, 3, faulty.stderr);
  assert.match(faulty.stderr, /--fail-on-stall 200 failed: .*crypto-heavy in signPrice \(catalog-service\.js:16\)/);
  assert.match(faulty.stderr, /--fail-on-regression failed: The baseline does not have crypto-heavy in signPrice/);
  // Whether it failed or is unsure depends on what the machine did meanwhile.
  assert.match(faulty.report.rules[1].message, /had p95 .* over its budget of 150 ms/);
  assert.match(faulty.markdown, /\*\*FAILED\*\* `--fail-on-stall 200`[^]*\*\*Code\*\* `while .*pbkdf2Sync/);
});
