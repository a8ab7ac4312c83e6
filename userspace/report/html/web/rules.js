// The results of the CI rules, which decided the exit status.

import { firstOf, h } from './dom.js';
import { prose } from './prose.js';

/** @import { RuleResult } from './types.js' */

const SHOWN_RESULTS = 8;
/** The tone and the label of each outcome, the worst first. @type {Record<string, [string, string]>} */
const OUTCOMES = {
  failed: ['bad', 'Failed'],
  unsure: ['warn', 'Unsure'],
  crashed: ['bad', 'Failed'],
  passed: ['good', 'Passed'],
};

/** @param {RuleResult} result */
function resultLine({ rule, outcome, message }) {
  const [tone, label] = OUTCOMES[outcome];
  return h('p', h(`b.${tone}`, label), ' ', h('code.quoted', rule), ' ', ...prose(message));
}

/** @param {RuleResult[]} results */
export function rulesView(results = []) {
  const worstFirst = Object.keys(OUTCOMES).flatMap((outcome) => results.filter((one) => one.outcome === outcome));
  return results.length > 0 && h('section.panel.rules', h('h2', 'CI rules'), ...firstOf(worstFirst, SHOWN_RESULTS, resultLine));
}
