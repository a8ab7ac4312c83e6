// Runs a group of scenarios in one target, in a network namespace that holds only their servers.
'use strict';

const { observe, overlapMs } = require('../support');
const { favoured } = require('../support/deployed');
const { newNetwork } = require('../support/inspected');
const { startPostgres } = require('../support/databases');

const STALL_CPU_MS = 110;
const ORDINARY_CPU_MS = 60;
const SHORT_TURNS_CPU_MS = 700;
const THRESHOLD_MS = 30;
// Many short collections: one long one, or one that waits for a helper thread, can outweigh a short stall.
const EVEN_GC = ['--max-semi-space-size=4', '--no-parallel-scavenge'];

/** Gives `use` what stands for a test's context, and then runs what was given to its after(). */
async function withCleanup(use) {
  const actions = [];
  try {
    return await use({ after: (action) => actions.unshift(action) });
  } finally {
    for (const action of actions) await action();
  }
}

/** Gives a function that starts a target beside the servers. Its options are startTarget()'s. */
async function startServers(t, { scenarios, major, env, flags }) {
  const network = await newNetwork(t);
  for (const server of new Set(scenarios.flatMap(({ server }) => server ?? []))) {
    if (server === 'postgres') await startPostgres(t, network);
    else await network.start({ script: require.resolve(`./servers/${server}`) });
  }
  return (options) => network.start({ script: require.resolve('./target'), version: major, env, flags, ...options });
}

/** `part` is "setup", "close", or a function of the scenario, which is repeated for `cpuMs`. */
async function runPart(target, { file, name }, part, cpuMs = 0) {
  target.send(JSON.stringify({ file, name, part, cpuMs }));
  const { error, ...measured } = await target.done();
  if (error) throw new Error(`${name}, ${part}: ${error}`);
  return measured;
}

/** Each part runs once before loopscope attaches, since packages load modules on first use. */
async function prepare(target, scenario) {
  const { parts } = await runPart(target, scenario, 'setup');
  const watched = ['fault', 'ordinary'].filter((part) => parts.includes(part));
  for (const part of watched) await runPart(target, scenario, part);
  return watched;
}

const longestStall = (report, span) =>
  report.stalls.filter((stall) => overlapMs(stall, span) > 0).sort((a, b) => b.durationMs - a.durationMs)[0];

/** The finding at the scenario's line. One with no such line has its longest stall, or an advisory. */
function answerTo(report, scenario, span) {
  const { file, guiltyLines, shortTurns, id } = scenario;
  if (shortTurns) {
    const all = [...report.advisories, ...report.stalls];
    return all.find(({ evidence }) => evidence.advice === id) ?? all[0];
  }
  const atLine = report.blockingPatterns.find(({ culprit }) => culprit?.url === file && guiltyLines.includes(culprit.lineNumber));
  return atLine ?? longestStall(report, span);
}

/**
 * Watches a group's faults with one loopscope, whose further arguments are `args`. Gives a Map from
 * each scenario to { answer, span, ordinary: { stall } }, or to { error } if it could not run.
 */
function watchGroup(group, args = []) {
  return withCleanup(async (t) => {
    const target = await (await startServers(t, group))({ wrapper: favoured, flags: [...EVEN_GC, ...group.flags] });
    const results = new Map();
    const ready = new Map();
    for (const scenario of group.scenarios) {
      await prepare(target, scenario).then(
        (parts) => ready.set(scenario, parts),
        (error) => results.set(scenario, { error }),
      );
    }
    const spans = new Map();
    const during = async () => {
      for (const [scenario, parts] of ready) {
        const cpuMs = { fault: scenario.cpuMs ?? (scenario.shortTurns ? SHORT_TURNS_CPU_MS : STALL_CPU_MS), ordinary: ORDINARY_CPU_MS };
        spans.set(scenario, {});
        for (const part of parts) spans.get(scenario)[part] = (await runPart(target, scenario, part, cpuMs[part])).span;
      }
    };
    const { report } = await observe(target, { args: ['-d', 600, '--threshold', THRESHOLD_MS, ...args], wrapper: favoured, during });
    for (const [scenario, { fault, ordinary }] of spans) {
      results.set(scenario, {
        answer: answerTo(report, scenario, fault),
        span: fault,
        ordinary: ordinary && { stall: longestStall(report, ordinary) },
      });
      await runPart(target, scenario, 'close');
    }
    return results;
  });
}

module.exports = { runPart, startServers, watchGroup, withCleanup };
