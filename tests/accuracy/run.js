// `make accuracy`: plays every incident in every mode on every Node major, and scores the answers.
'use strict';

const { parseArgs } = require('node:util');

const { describeMiss, isStallOfCode, judge } = require('../incidents/judge');
const { runIncident, whyNot } = require('../incidents/run');
const { incidents } = require('../incidents/table');
const { resolveVersion, versions } = require('../support');
const { isInGuest, runEmulated, whyNotInGuest } = require('./emulated');
const { besideHogs } = require('./hogs');
const { loadMode, modeNames } = require('./modes');

const SCORED = ['cause', 'function', 'line', 'timing', 'evidence', 'report', 'one finding'];
const BESIDE_HOGS = { besideHogs: true, passPercent: { 'one finding': 90 } };
const USAGE = `usage: node tests/accuracy/run.js [OPTIONS] [-- LOOPSCOPE_ARGUMENTS]
  -m, --mode NAMES        of ${modeNames}, with commas (default: all)
  -i, --incident PATTERN  only incidents whose name or cause matches; may be repeated
  -n, --node VERSIONS     majors or full versions, with commas; or "early" (default: latest)
  -w, --wrapper COMMAND   run loopscope under this command, split at spaces
      --arch ARCH         in an emulated guest of that machine: amd64 or arm64
      --kernel SERIES     that guest's (default: 6.1); 16k is one for arm64 with pages of 16 KB
      --hogs              only the stalls that are the code's fault, at an ordinary priority beside a
                          CPU hog on every core. Each must be exactly one finding, with the code's cause
  -v, --verbose           also print the runs that are right, and the report of those that miss
  -l, --list              print the names of the incidents
  -h, --help`;

function parseOptions() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      mode: { type: 'string', short: 'm', default: modeNames.join() },
      incident: { type: 'string', short: 'i', multiple: true, default: [''] },
      node: { type: 'string', short: 'n', default: 'latest' },
      wrapper: { type: 'string', short: 'w', default: '' },
      arch: { type: 'string' },
      kernel: { type: 'string', default: '6.1' },
      hogs: { type: 'boolean' },
      verbose: { type: 'boolean', short: 'v' },
      list: { type: 'boolean', short: 'l' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const pattern = new RegExp(values.incident.join('|'));
  return {
    ...values,
    chosen: incidents
      .filter(({ name, cause }) => [name, cause ?? []].flat().some((word) => pattern.test(word)))
      .filter((incident) => !values.hogs || isStallOfCode(incident)),
    nodes: versions[values.node] ?? values.node.split(',').map(resolveVersion),
    modes: values.mode
      .split(',')
      .map(loadMode)
      .map((mode) => ({
        ...mode,
        ...(values.hogs && BESIDE_HOGS),
        args: [...mode.args, ...positionals],
        wrapper: [...mode.wrapper, ...values.wrapper.split(' ').filter(Boolean)],
      })),
  };
}

/** A run that breaks down misses all that an empty report would. */
function brokenRun(incident, mode, error) {
  const report = { stalls: [], wakeDelays: [], advisories: [], blockingPatterns: [] };
  const spans = ['advisory', 'none'].includes(incident.finding) ? [] : [{}];
  const checks = judge(incident, { report, measured: { spans } }, { ...mode, blindSpots: [] });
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

/** Of the runs that check an aspect, how many got all of it right. Excused ones are set apart. */
function score(runs, aspect) {
  const judged = runs
    .map(({ checks }) => checks.filter((check) => check.aspect === aspect))
    .filter((checks) => checks.length > 0);
  const passed = judged.filter((checks) => checks.every(({ ok }) => ok));
  const excused = passed.filter((checks) => checks.some((check) => check.excused)).length;
  return { right: passed.length - excused, of: judged.length - excused, excused };
}

/** Prints the scores, and says whether they pass. */
function printScores(mode, runs) {
  const broken = runs.filter(({ error }) => error).length;
  const repeated = runs.filter(({ attempts }) => attempts > 1).length;
  console.log(
    `\n${mode.name}: ${runs.length} runs; ${broken} failed; ${repeated} repeated because of other load`,
  );
  let passed = broken === 0;
  for (const aspect of SCORED) {
    const { right, of, excused } = score(runs, aspect);
    if (of + excused === 0) continue;
    const percent = of === 0 ? 100 : (100 * right) / of;
    const mark = mode.passPercent[aspect];
    const columns = [
      aspect.padEnd(11),
      `${of === 0 ? '-' : percent.toFixed(1)}%`.padStart(6),
      `${right} of ${of}`.padEnd(10),
      (mark ? `needs ${mark}%` : '').padEnd(9),
      excused ? `${excused} more in blind spots` : '',
    ];
    console.log(columns.join('  ').trimEnd());
    passed &&= percent >= (mark ?? 0);
  }
  const controls = score(runs, 'false stall');
  if (controls.of > 0) {
    console.log(`false stalls in ${controls.of - controls.right} of ${controls.of} runs of the controls`);
  }
  for (const { why } of mode.blindSpots) console.log(`blind spot: ${why}`);
  return passed && controls.right === controls.of;
}

async function playAll(mode, { chosen, nodes, verbose }) {
  const runs = [];
  for (const incident of chosen) {
    for (const version of nodes) {
      const title = `${incident.name} on Node ${version} (${mode.name})`;
      const reason = whyNot(incident, version, mode) || whyNotInGuest(incident);
      if (reason) {
        console.log(`skip ${title}: ${reason}`);
        continue;
      }
      const play = () => runIncident(incident, version, mode);
      const playing = mode.besideHogs ? besideHogs(play) : play();
      const run = await playing.catch((error) => brokenRun(incident, mode, error));
      printRun(title, run, verbose);
      runs.push(run);
    }
  }
  return runs;
}

async function main() {
  const options = parseOptions();
  if (options.help) return console.log(USAGE);
  if (options.list) return console.log(options.chosen.map(({ name }) => name).join('\n'));
  if (options.arch && !isInGuest) return runEmulated(options, process.argv.slice(2));

  const results = [];
  for (const mode of options.modes) {
    if (mode.unavailable) console.log(`skip ${mode.name}: ${mode.unavailable}`);
    else results.push({ mode, runs: await playAll(mode, options) });
  }
  if (results.every(({ runs }) => runs.length === 0)) {
    throw new Error('no incident to run; --list names them');
  }
  const passes = results.map(({ mode, runs }) => printScores(mode, runs));
  process.exitCode = passes.every(Boolean) ? 0 : 1;
}

main().catch((error) => {
  console.error(`${error.message}\n${USAGE}`);
  process.exitCode = 1;
});
