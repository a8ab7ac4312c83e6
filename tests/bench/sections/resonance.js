// How often a resonance is reported: where there is one, and for the same load made independent.
'use strict';

const { observe } = require('../../support');
const { withAftershocks } = require('../../support/aftershocks');

const LOADS = [
  { label: 'Just after each GC', relation: 'coupled', runs: 5, goal: 'all' },
  { label: 'At times of their own', relation: 'independent', runs: 20, goal: 'at most 1' },
];

async function countReports({ relation, runs }, { loopscopeArgs }) {
  let count = 0;
  for (let seed = 1; seed <= runs; seed++) {
    const { report } = await withAftershocks({ disturber: 'gc', relation, seed }, (target) =>
      observe(target, { args: loopscopeArgs }),
    );
    if (report.resonances.length) count++;
  }
  return count;
}

async function resonance(settings) {
  const rows = [];
  for (const load of LOADS) {
    rows.push([load.label, `${await countReports(load, settings)} of ${load.runs}`, load.goal]);
  }
  return {
    heading: 'Resonance',
    note: 'Each run has 24 collections and 24 bouts of page faults and I/O waits, in about 7 s.',
    columns: ['The faults and waits come', 'Runs that report a resonance', 'Goal'],
    rows,
  };
}

module.exports = { sections: { resonance } };
