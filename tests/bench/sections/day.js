// Every command and page that reads a recording, on a day's and on a tenth of it.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const { startServer } = require('../../support/served');
const { onBothCores } = require('../cores');
const { sideBySide, timeAction, timeCommand, withScratch } = require('../timed');
const { grow, recordSource } = require('./recordings');

const DAY_MB = Number(process.env.BENCH_DAY_MB ?? 220);
const EXPORTS = ['html', 'save-profile', 'folded', 'pprof', 'trace'];

async function timePages(folder, costs) {
  const server = await startServer(folder);
  const get = (page, query) =>
    timeAction(async () => {
      const { status, text } = await server.get(`/api/${page}?${new URLSearchParams(query)}`);
      if (status !== 200) throw new Error(`${page}: ${text}`);
    });
  try {
    costs['`serve`: the list'] = await get('recordings', {});
    costs['`serve`: the findings'] = await timeAction(() => server.listing());
    costs['`serve`: the report'] = await get('report', { recording: 'run' });
    costs['`serve`: a comparison'] = await get('comparison', { before: 'run', after: 'run' });
    costs['`serve`: a trace that is not there'] = await get('trace', { id: '1'.repeat(32) });
  } finally {
    await server.kill();
  }
}

/** `folder` holds the recording, by the name "run". */
async function timeReaders(folder) {
  const run = path.join(folder, 'run');
  const files = EXPORTS.flatMap((name) => [`--${name}`, `${folder}.${name}`]);
  const commands = {
    '`report`': ['report', run],
    '`report --json`': ['report', run, '--json'],
    '`report` of the last minute': ['report', run, '--from', '-1m'],
    '`report` of one stall': ['report', run, '--stall', 100],
    '`report` with the page and every export': ['report', run, ...files],
    '`compare`': ['compare', run, run],
  };
  const costs = {};
  for (const [title, args] of Object.entries(commands)) costs[title] = await timeCommand(args);
  await timePages(folder, costs);
  return costs;
}

function day(settings) {
  return withScratch(async (scratch) => {
    const [source, small, large] = ['source', 'small', 'large'].map((name) => path.join(scratch, name));
    await recordSource(source, settings, 1);
    for (const folder of [small, large]) fs.mkdirSync(folder);
    grow(scratch, source, [
      [path.join(small, 'run'), DAY_MB / 10],
      [path.join(large, 'run'), DAY_MB],
    ]);
    return {
      heading: "A day's recording",
      note:
        'A saturated Express service, repeated. Pages are timed until their data has come; ' +
        '`page` and `serve` time the browser. Memory is the peak RSS.',
      columns: ['Command or page', `${DAY_MB / 10} MB`, `${DAY_MB} MB`],
      rows: await onBothCores(async () => sideBySide(await timeReaders(small), await timeReaders(large))),
    };
  });
}

module.exports = { sections: { day }, timeReaders };
