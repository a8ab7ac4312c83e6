// Runs `loopscope heap` on a leak of table.js, and says what is wrong with its answer.
'use strict';

const path = require('node:path');

const { majorOf, startLoopscope, withTarget } = require('../support');
const { leaks } = require('./table');

const programOf = (name) => path.join(__dirname, 'programs', name);

function passesInOrder(chain, names) {
  const left = [...names];
  for (const link of chain) if (link.name === left[0]) left.shift();
  return left.length === 0;
}

/** Gives a list of sentences; empty if the answer is right. */
function faultsOf(name, report, { withSites = true } = {}) {
  const answer = { ...leaks[name], ...leaks[name][`on${majorOf(report.nodeVersion)}`] };
  const { class: subject, chain, file = name, allocator, advice } = answer;
  const [holder] = report.holders;
  if (!holder?.grows) return [`no leak: ${report.message}`];

  const site = /Allocated in (\S+), /.exec(report.message)?.[1];
  const outwards = holder.chain.slice(holder.chain.findIndex((link) => link.container));
  const url = outwards.find((link) => link.kind === 'variable')?.url;
  return [
    !subject.test(holder.class) && `class ${holder.class}`,
    !passesInOrder(holder.chain, chain) && `chain ${holder.chain.map((link) => link.name).join(' ← ')}`,
    file && !url?.endsWith(file) && `file ${url}`,
    !advice.test(holder.suggestion) && `advice ${holder.suggestion}`,
    withSites && !allocator.includes(site) && `allocator ${site}`,
    ].filter(Boolean);
}

/** Gives the JSON report. */
function examine(name, version, args = []) {
  return withTarget(programOf(name), { version }, ({ pid }) =>
    startLoopscope(['heap', pid, '--json', ...args]).report(),
  );
}

module.exports = { examine, faultsOf, programOf };
