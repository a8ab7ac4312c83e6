// Scores `loopscope heap` on every leak of table.js and every Node major. Prints Markdown.
'use strict';

const fs = require('node:fs');
const { parseArgs } = require('node:util');

const { versions } = require('../support');
const { examine, faultsOf } = require('./judge');
const { leaks } = require('./table');

const USAGE = `Usage: make accuracy-heap ARGS='[OPTIONS] [-- ARGUMENTS OF loopscope heap]'
  --leaks LIST   of ${Object.keys(leaks)}
  --nodes LIST   versions or majors (${versions.latest})
  --jobs N       run side by side (4)
  --keep DIR     write each report there`;

async function main() {
  const valued = ['leaks', 'nodes', 'jobs', 'keep'].map((name) => [name, { type: 'string' }]);
  const { values, positionals } = parseArgs({
    options: { ...Object.fromEntries(valued), help: { type: 'boolean' } },
    allowPositionals: true,
  });
  if (values.help) return console.log(USAGE);

  const names = values.leaks?.split(',') ?? Object.keys(leaks);
  const nodes = values.nodes?.split(',') ?? versions.latest;
  const runs = names.flatMap((name) => nodes.map((version) => ({ name, version })));
  const waiting = [...runs];
  async function work() {
    for (let run; (run = waiting.shift()); ) {
      const report = await examine(run.name, run.version, positionals).catch(({ message }) => ({ message, holders: [] }));
      run.faults = faultsOf(run.name, report, { withSites: !positionals.includes('--no-sites') });
      if (values.keep) fs.writeFileSync(`${values.keep}/${run.name}-${run.version}.json`, JSON.stringify(report));
    }
  }
  await Promise.all(Array.from({ length: Number(values.jobs ?? 4) }, work));

  const runsOf = (name) => runs.filter((run) => run.name === name);
  const row = (cells) => console.log(`| ${cells.join(' | ')} |`);
  row(['Leak', ...nodes]);
  row(Array(nodes.length + 1).fill('---'));
  for (const name of names) row([name, ...runsOf(name).map(({ faults }) => faults.join('; ') || 'right')]);
  const rightCount = names.filter((name) => runsOf(name).every(({ faults }) => !faults.length)).length;
  console.log(`\n${rightCount} of ${names.length} are right on every Node.`);
  process.exitCode = rightCount === names.length ? 0 : 1;
}

main();
