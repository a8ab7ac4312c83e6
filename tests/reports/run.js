// Runs each rebuilt report once under loopscope on Node 22, and prints the answer and the first screen.
// Usage, as root, after `npm ci --ignore-scripts` here: node tests/reports/run.js [--measure] [NAME...]
// --measure runs the programs alone, and prints what a round of each costs.
'use strict';

const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const path = require('node:path');

const { nodePath } = require('../support/nodes');
const table = require('./table');

const LOOPSCOPE = path.join(__dirname, '../../build/loopscope');
const WATCH_SECONDS = '3';

const programOf = (name) => path.join(__dirname, 'programs', `${name}.js`);

function outputOf(command, args) {
  const { error, stdout, stderr } = spawnSync(command, args, { encoding: 'utf8', timeout: 60_000 });
  if (error) throw error;
  return (stdout + stderr).trimEnd();
}

async function diagnose({ name, report, guilty, fix }) {
  const lines = fs.readFileSync(programOf(name), 'utf8').split('\n');
  const line = lines.findIndex((text) => text.endsWith('// guilty')) + 1;
  console.log(`=== ${name}  ${report}\nGuilty: ${guilty}, line ${line}\nReal fix: ${fix}\n`);

  const target = spawn(nodePath(22), ['--no-warnings', programOf(name)], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exit = once(target, 'exit');
  try {
    await once(target.stdout, 'readable');
    if (target.stdout.read() === null) throw new Error(`${name} ended before it was ready`);
    console.log(`${outputOf(LOOPSCOPE, [String(target.pid), '-d', WATCH_SECONDS])}\n`);
  } finally {
    target.kill();
    await exit;
  }
}

async function main() {
  const args = process.argv.slice(2);
  const names = args.filter((arg) => arg !== '--measure');
  const unknown = names.find((name) => !table.some((row) => row.name === name));
  if (unknown) throw new Error(`${unknown} is not a name in table.js`);

  for (const row of table.filter(({ name }) => names.length === 0 || names.includes(name))) {
    if (args.includes('--measure')) {
      console.log(`${row.name}: ${outputOf(nodePath(22), ['--no-warnings', programOf(row.name), '--measure'])}`);
    } else {
      await diagnose(row);
    }
  }
}

main();
