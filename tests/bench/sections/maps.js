// What a large source map costs loopscope, and whether capture suffers while it loads.
'use strict';

const assert = require('node:assert/strict');

const { markedLines, stallDuring, withTarget } = require('../../support');
const { buildWithLargeMap } = require('../../support/large-map');
const { onBothCores } = require('../cores');
const { describeCost, timeCommand, withScratch } = require('../timed');

const SIZES_MB = [30, 300];
const FORMS = { file: 'A file', indexed: 'An index map', inline: 'Inline' };

function measure(shape, { version, loopscopeArgs }) {
  return withScratch((folder) => {
    const { main, source, script } = buildWithLargeMap(folder, shape);
    return withTarget(main, { version, args: [script] }, async (target) => {
      let measured;
      const args = [target.pid, '--json', '-d', 60, ...loopscopeArgs];
      const cost = await timeCommand(args, async (loopscope) => {
        await loopscope.watching();
        measured = await target.run();
        await loopscope.interrupt();
      });
      const report = await cost.loopscope.report();
      const { culprit } = stallDuring(report, measured.spans[0]);
      assert.deepEqual([culprit.url, culprit.lineNumber], [source, ...markedLines(source)]);
      const { lostEvents, blindMs } = report.quality;
      return `${describeCost(cost)}; ${lostEvents} lost, ${blindMs} ms blind`;
    });
  });
}

async function maps(settings) {
  const rows = [];
  for (const [form, title] of Object.entries(FORMS)) {
    rows.push([title]);
    for (const megabytes of SIZES_MB) {
      rows.at(-1).push(await onBothCores(() => measure({ form, megabytes }, settings)));
      console.error(`${title}, ${megabytes} MB: ${rows.at(-1).at(-1)}`);
    }
  }
  return {
    heading: 'Large source maps',
    note:
      'A whole run: the attach, one stall in the last module of a generated bundle, Ctrl-C, and a ' +
      'report that has the original line. The map has a source for each 10 kB, a third of it is ' +
      'mappings, and it is in the page cache. Memory is the peak RSS.',
    columns: ['Map', ...SIZES_MB.map((megabytes) => `${megabytes} MB`)],
    rows,
  };
}

module.exports = { sections: { maps } };
