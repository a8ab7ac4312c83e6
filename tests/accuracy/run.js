// `make accuracy`: plays every incident on every Node major, one at a time, and scores the answers.
'use strict';

const { parseArgs } = require('node:util');

const { describeMiss, judge } = require('../incidents/judge');
const { runIncident, whyNot } = require('../incidents/run');
const { incidents } = require('../incidents/table');
const { resolveVersion, versions } = require('../support');

const PASS_PERCENT = 95;
const SCORED = ['cause', 'function', 'line', 'timing', 'evidence', 'report'];
const USAGE = `usage: node tests/accuracy/run.js [OPTIONS] [-- LOOPSCOPE_ARGUMENTS]
  -i, --incident PATTERN  only incidents whose name or cause matches; may be repeated
  -n, --node VERSIONS     majors or full versions, with commas; or "early" (default: latest)
  -w, --wrapper COMMAND   run loopscope under this command, split at spaces
  -v, --verbose           also print the runs that are right, and the report of those that miss
  -l, --list              print the names of the incidents
  -h, --help`;

function parseOptions() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      incident: { type: 'string', short: 'i', multiple: true, default: [''] },
      node: { type: 'string', short: 'n', default: 'latest' },
      wrapper: { type: 'string', short: 'w', default: '' },
      verbose: { type: 'boolean', short: 'v' },
      list: { type: 'boolean', short: 'l' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const pattern = new RegExp(values.incident.join('|'));
  return {
    ...values,
    chosen: incidents.filter(({ name, cause }) =>
      [name, cause ?? []].flat().some((word) => pattern.test(word)),
    ),
    nodes: versions[values.node] ?? values.node.split(',').map(resolveVersion),
    loopscope: { args: positionals, wrapper: values.wrapper.split(' ').filter(Boolean) },
  };
}

/** A run that breaks down misses all that an empty report would. */
function brokenRun(incident, error) {
  const report = { stalls: [], wakeDelays: [], advisories: [], blockingPatterns: [] };
  const spans = ['advisory', 'none'].includes(incident.finding) ? [] : [{}];
  const checks = judge(incident, { report, measured: { spans } });
  return { checks: checks.filter(({ aspect }) => aspect !== 'false stall'), error };
}

function printRun(title, { checks, error, report, measured }, verbose) {
  const misses = checks.filter(({ ok }) => !ok);
  if (error) {
    console.log(`FAIL ${title}\n  ${error.message.trim().replaceAll('\n', '\n  ')}`);
  } else if (misses.length > 0) {
    console.log([`MISS ${title}`, ...misses.map(describeMiss)].join('\n  '));
    if (verbose) console.log(JSON.stringify({ measured, report }));
  } else if (verbose) {
    console.log(`ok   ${title}`);
  }
}

/** Of the runs that check an aspect, how many got all of it right. */
function score(runs, aspect) {
  const judged = runs
    .map(({ checks }) => checks.filter((check) => check.aspect === aspect))
    .filter((checks) => checks.length > 0);
  return {
    right: judged.filter((checks) => checks.every(({ ok }) => ok)).length,
    of: judged.length,
  };
}

/** Prints the scores, and says whether they pass. */
function printScores(runs) {
  const broken = runs.filter(({ error }) => error).length;
  const repeated = runs.filter(({ attempts }) => attempts > 1).length;
  console.log(
    `\n${runs.length} runs; ${broken} failed; ${repeated} repeated because of other load`,
  );
  let passed = broken === 0;
  for (const aspect of SCORED) {
    const { right, of } = score(runs, aspect);
    if (of === 0) continue;
    const percent = (100 * right) / of;
    console.log(`${aspect.padEnd(9)} ${percent.toFixed(1).padStart(5)}%  ${right} of ${of}`);
    passed &&= percent >= PASS_PERCENT;
  }
  const controls = score(runs, 'false stall');
  console.log(
    `false stalls in ${controls.of - controls.right} of ${controls.of} runs of the controls`,
  );
  return passed && controls.right === controls.of;
}

async function main() {
  const { chosen, nodes, loopscope, verbose, list, help } = parseOptions();
  if (help) return console.log(USAGE);
  if (list) return console.log(chosen.map(({ name }) => name).join('\n'));

  const runs = [];
  for (const incident of chosen) {
    for (const version of nodes) {
      const title = `${incident.name} on Node ${version}`;
      const reason = whyNot(incident, version);
      if (reason) {
        console.log(`skip ${title}: ${reason}`);
        continue;
      }
      const run = await runIncident(incident, version, loopscope).catch((error) =>
        brokenRun(incident, error),
      );
      printRun(title, run, verbose);
      runs.push(run);
    }
  }
  if (runs.length === 0) throw new Error('no incident to run; --list names them');
  process.exitCode = printScores(runs) ? 0 : 1;
}

main().catch((error) => {
  console.error(`${error.message}\n${USAGE}`);
  process.exitCode = 1;
});
