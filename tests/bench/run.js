// What loopscope costs its target, beside other profilers. Prints Markdown.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { parseArgs } = require('node:util');

const { IN_OWN_NETWORK } = require('../accuracy/modes');
const { resolveVersion } = require('../support');
const { moveToToolCore, threadsOf } = require('./cores');

const { tools } = require('./tools');
const { workloads } = require('./workloads');

const sectionsDir = path.join(__dirname, 'sections');
const sections = Object.assign(
  {},
  ...fs.readdirSync(sectionsDir).map((file) => require(path.join(sectionsDir, file)).sections),
);

const DEFAULT_NODE = '22';

const USAGE = `Usage: make bench ARGS='[OPTIONS] [-- ARGUMENTS OF LOOPSCOPE]'
  --sections LIST   of ${Object.keys(sections)}
  --workloads LIST  of ${Object.keys(workloads)}
  --tools LIST      of ${Object.keys(tools)}
  --pairs N         of windows for each tool; four times as many halve an interval
  --minutes N       of the soak, which runs only when it is named (20)
  --node VERSION    a version or major in the cache (${DEFAULT_NODE})`;

/** The names of a table that a list holds, in the table's order; all of them by default. */
function choose(table, list) {
  const known = Object.keys(table);
  const names = list?.split(',') ?? known;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`"${unknown}" is not one of ${known}`);
  return known.filter((name) => names.includes(name));
}

function atLeast(minimum, text, option) {
  if (text === undefined) return undefined;
  if (!(Number(text) >= minimum)) throw new Error(`${option} takes a number from ${minimum} up`);
  return Number(text);
}

function readSettings() {
  const valued = ['sections', 'workloads', 'tools', 'pairs', 'minutes', 'node'];
  const options = Object.fromEntries(valued.map((name) => [name, { type: 'string' }]));
  const { values, positionals } = parseArgs({
    options: { ...options, help: { type: 'boolean' } },
    allowPositionals: true,
  });
  return {
    help: values.help,
    sections: choose(sections, values.sections).filter((name) => values.sections || name !== 'soak'),
    workloads: choose(workloads, values.workloads),
    tools: choose(tools, values.tools),
    pairs: atLeast(1, values.pairs, '--pairs'),
    minutes: atLeast(0.1, values.minutes, '--minutes'),
    version: resolveVersion(values.node ?? DEFAULT_NODE),
    loopscopeArgs: positionals,
  };
}

function describeRun({ version, loopscopeArgs }) {
  const machine = `${os.cpus().length} cores of ${os.cpus()[0].model}, Linux ${os.release()}`;
  return `Node ${version} on ${machine}; \`${['loopscope', 'PID', ...loopscopeArgs].join(' ')}\`.`;
}

function asMarkdown({ heading, note, columns, rows }) {
  const lines = [columns, columns.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`);
  return ['', `### ${heading}`, '', note, '', ...lines].join('\n');
}

/** Some tools open an inspector's port, which nothing else on the machine should meet. */
function runAgainInOwnNetwork() {
  const [command, ...args] = [...IN_OWN_NETWORK, ...process.argv];
  const env = { ...process.env, BENCH_IN_OWN_NETWORK: '1' };
  process.exitCode = spawnSync(command, args, { stdio: 'inherit', env }).status ?? 1;
}

async function main() {
  const settings = readSettings();
  if (settings.help) {
    console.log(USAGE);
    return;
  }
  if (!process.env.BENCH_IN_OWN_NETWORK) {
    runAgainInOwnNetwork();
    return;
  }
  moveToToolCore(threadsOf(process.pid));
  console.log(describeRun(settings));
  for (const name of settings.sections) {
    console.error(`Measuring: ${name}`);
    console.log(asMarkdown(await sections[name](settings)));
  }
}

main().catch((error) => {
  console.error(`bench: ${error.message}`);
  process.exit(1);
});
