// Maps that stay where they are, and are indexed while capture goes on.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');

const { markedLines, observe, stallDuring, versions, withTarget } = require('../support');
const { buildWithLargeMap } = require('../support/large-map');

const cases = [
  { form: 'file', megabytes: 12, version: versions.latest[0] },
  { form: 'indexed', megabytes: 12, version: versions.latest.at(-2) },
  // Its script is too large to be read whole.
  { form: 'inline', megabytes: 12, version: versions.latest.at(-1), banner: '/*\n * Shop\n */\n' },
];

for (const { version, ...shape } of cases) {
  test(`Node ${version}, ${shape.megabytes} MB, ${shape.form}: every sample is mapped`, async (t) => {
    const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-maps-')));
    t.after(() => fs.rmSync(folder, { recursive: true }));
    const { main, source, script } = buildWithLargeMap(folder, shape);
    const folded = path.join(folder, 'folded.txt');

    await withTarget(main, { version, args: [script] }, async (target) => {
      os.setPriority(target.pid, os.constants.priority.PRIORITY_HIGH);
      const { report, measured } = await observe(target, { args: ['--folded', folded] });
      const { culprit } = stallDuring(report, measured.spans[0]);
      assert.deepEqual(
        report.warnings.filter((warning) => warning.includes('source map')),
        [],
      );
      assert.deepEqual(
        [culprit.functionName, culprit.url, culprit.lineNumber, culprit.generated.url],
        ['priceOrders', source, markedLines(source)[0], script],
      );
      assert.match(culprit.source, /^for \(let i = 0; i < rounds/);
    });
    const stacks = fs.readFileSync(folded, 'utf8');
    assert.match(stacks, /orders\.ts/);
    assert.doesNotMatch(stacks, /orders\.js/);
  });
}
