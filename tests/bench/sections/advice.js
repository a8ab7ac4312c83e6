// What the fix of each row of advice gains over its fault.
'use strict';

const { groupScenarios, listScenarios } = require('../../advice/catalog');
const { runPart, startServers, withCleanup } = require('../../advice/session');
const { majorOf } = require('../../support');
const { onTargetCore } = require('../cores');
const { meanRatio, median } = require('../statistics');

const PAIR_COUNT = 5;
const WINDOW_CPU_MS = 40;

const rounded = (value) => Number(value.toPrecision(2)).toLocaleString('en-US', { maximumSignificantDigits: 2 });

/** `sides` are the fault's target and the fix's, which differ where the fix is a setting. */
async function measure(scenario, sides, pairCount) {
  const targets = new Set(sides);
  let parts;
  for (const target of targets) ({ parts } = await runPart(target, scenario, 'setup'));
  const fixPart = targets.size > 1 && !parts.includes('fix') ? 'fault' : 'fix';
  const pair = async () => ({
    faultMs: (await runPart(sides[0], scenario, 'fault', WINDOW_CPU_MS)).callMs,
    fixMs: (await runPart(sides[1], scenario, fixPart, WINDOW_CPU_MS)).callMs,
  });
  await pair(); // While V8 compiles.
  const pairs = [];
  while (pairs.length < pairCount) pairs.push(await pair());
  for (const target of targets) await runPart(target, scenario, 'close');

  const { value, low, high } = meanRatio(pairs.map(({ faultMs, fixMs }) => faultMs / fixMs));
  return [
    `\`${scenario.id}\``,
    scenario.report ? `[${scenario.title}](${scenario.report})` : scenario.title,
    scenario.change,
    `${rounded(median(pairs.map(({ faultMs }) => faultMs)))} ms`,
    `${rounded(value)}× (${rounded(low)} to ${rounded(high)})${low > 1 ? '' : ': NO CLEAR GAIN'}`,
  ];
}

async function advice({ version, pairs: pairCount = PAIR_COUNT }) {
  const scenarios = listScenarios();
  const rows = new Map();
  for (const group of groupScenarios(scenarios, () => majorOf(version))) {
    await withCleanup(async (t) => {
      const start = await startServers(t, group);
      const target = await start({ wrapper: onTargetCore });
      for (const scenario of group.scenarios) {
        const { fixEnv, fixFlags } = scenario;
        const settings = { env: { ...group.env, ...fixEnv }, flags: fixFlags ?? group.flags };
        const fixed = fixEnv || fixFlags ? await start({ wrapper: onTargetCore, ...settings }) : target;
        rows.set(scenario, await measure(scenario, [target, fixed], pairCount));
      }
    });
  }
  return {
    heading: 'What the advice gains',
    note:
      "The CPU time of the loop's thread for one call of the fault, and that divided by the fix's: " +
      `the geometric mean of ${pairCount} alternating pairs, with its 95% interval.`,
    columns: ['Row', 'Fault', 'Change', 'One call', 'Gain'],
    rows: scenarios.map((scenario) => rows.get(scenario)),
  };
}

module.exports = { sections: { advice } };
