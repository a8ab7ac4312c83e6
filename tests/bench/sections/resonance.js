// How often a resonance is reported: where there is one, and for the same load made independent.
// --pairs caps the runs of each load.
'use strict';

const { observe } = require('../../support');
const { withAftershocks } = require('../../support/aftershocks');

const LOADS = [
  { label: 'Just after each GC', relation: 'coupled', runs: 5, goal: 'all' },
  { label: 'At times of their own', relation: 'independent', runs: 20, goal: 'at most 1 in 20' },
];

async function countReports(relation, runs, { loopscopeArgs, version }) {
  // Any report is a false one for the independent load; only the right one counts for the other.
  const counts = ({ leader }) => relation === 'independent' || leader === 'gc';
  let count = 0;
  for (let seed = 1; seed <= runs; seed++) {
    const load = { disturber: 'gc', relation, seed, version };
    const { report } = await withAftershocks(load, (target) =>
      observe(target, { args: loopscopeArgs }),
    );
    if (report.resonances.some(counts)) count++;
  }
  return count;
}

async function resonance(settings) {
  const rows = [];
  for (const load of LOADS) {
    const runs = Math.min(load.runs, settings.pairs ?? load.runs);
    const count = await countReports(load.relation, runs, settings);
    rows.push([load.label, `${count} of ${runs}`, load.goal]);
  }
  return {
    heading: 'Resonance',
    note: 'Each run has 24 collections and 24 bouts of page faults and I/O waits, in about 7 s.',
    columns: ['The faults and waits come', 'Runs that report a resonance', 'Goal'],
    rows,
  };
}

module.exports = { sections: { resonance } };
