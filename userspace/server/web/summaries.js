// What the pages read from a recording's summary. The state is the report's: none is made here.

import { h, withAttributes } from '../../report/html/web/dom.js';
import * as format from '../../report/html/web/format.js';
import { STATES } from '../../report/html/web/verdict.js';

/** @import { Recording } from './served.js' */

/** Those of a recording that gives no report. */
export const PROBLEM_STATES = ['damaged', 'unreadable', 'empty'];
/** The class of a tag, by the tone of its state. @type {Record<string, string>} */
const TAGS = { bad: 'high', good: 'good' };

/** @param {Recording} recording */
export const isDamaged = ({ summary }) => summary?.state === 'damaged' || Boolean(summary?.damaged);

/**
 * A state tells only the worst, so a filter also takes those whose worse state hides the fact.
 * @param {Recording} recording
 * @param {string} state
 */
export function fitsState(recording, state) {
  const { summary } = recording;
  if (state === 'damaged') return isDamaged(recording);
  if (state === 'blocked' && summary?.stallCount) return true;
  if (state === 'unsure' && summary?.blindMs) return true;
  return summary?.state === state;
}

/** @param {Recording} recording */
export const servicesOf = ({ services, summary }) => summary?.services ?? services;

/** @param {Recording} recording */
export function stateTag({ summary }) {
  if (!summary) return h('span.faint', 'reading…');
  const tag = h(`span.tag.${TAGS[STATES[summary.state]?.[0]] ?? 'medium'}`, summary.state);
  return h(
    'span',
    withAttributes(tag, { title: summary.headline?.replaceAll('`', '') ?? '' }),
    summary.damaged && ' ',
    summary.damaged && h('span.tag.medium', 'damaged'),
    summary.blindMs ? h('small', ` ≥ ${format.duration(summary.blindMs)} unseen`) : null,
  );
}
