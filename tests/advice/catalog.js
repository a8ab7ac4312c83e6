// Lists the scenarios. Each is a fault and its fix, under the id of the row of advice that must
// answer it; docs/reference/advice-packages.md describes their fields.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const folder = path.join(__dirname, 'scenarios');

/** The lines marked "// guilty" within a scenario; if it has none, those of the file's helpers. */
function guiltyLines(file, name) {
  const lines = fs.readFileSync(file, 'utf8').split('\n');
  const marked = lines.flatMap((line, index) => (line.endsWith('// guilty') ? [index + 1] : []));
  const start = lines.findIndex((line) => line.startsWith(`  '${name}':`) || line.startsWith(`  ${name}:`));
  const length = lines.slice(start + 1).findIndex((line) => /^( {2}['\w]|\})/.test(line));
  const own = marked.filter((number) => number > start && number <= start + 1 + length);
  const exportsAt = lines.findIndex((line) => line.startsWith('module.exports'));
  return own.length > 0 ? own : marked.filter((number) => number <= exportsAt);
}

/** Those whose name or file fits a regular expression; by default that of $SCENARIOS, or all. */
function listScenarios(pattern = process.env.SCENARIOS ?? '') {
  const all = fs.readdirSync(folder).sort().flatMap((base, fileIndex) => {
    const file = path.join(folder, base);
    return Object.entries(require(file)).map(([name, scenario]) => ({
      ...scenario,
      name,
      id: name.split('/')[0],
      file,
      fileIndex,
      guiltyLines: guiltyLines(file, name),
    }));
  });
  const wanted = new RegExp(pattern);
  const chosen = all.filter(({ name, file }) => wanted.test(name) || wanted.test(path.basename(file)));
  if (chosen.length === 0) throw new Error(`no scenario of ${folder} fits /${pattern}/`);
  return chosen;
}

/**
 * Sorts scenarios into groups that can share a process: [{ major, env, flags, scenarios }]. Files
 * share none, so that one topic's garbage is not collected at the cost of another.
 */
function groupScenarios(scenarios, majorFor) {
  const groups = new Map();
  for (const scenario of scenarios) {
    const { env = {}, flags = [], minNode = 0, maxNode = Infinity, alone, shortTurns, name, file } = scenario;
    const shared = { major: Math.min(Math.max(majorFor(scenario), minNode), maxNode), env, flags };
    const key = JSON.stringify([shared, file, (alone || shortTurns) && name]);
    if (!groups.has(key)) groups.set(key, { ...shared, scenarios: [] });
    groups.get(key).scenarios.push(scenario);
  }
  return [...groups.values()];
}

module.exports = { groupScenarios, listScenarios };
