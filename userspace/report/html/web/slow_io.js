// The asynchronous calls that took too long, by what they waited for.

import { h } from './dom.js';
import * as format from './format.js';
import { table } from './table.js';

/** @import { Report, SlowIOTarget } from './types.js' */

const SHOWN_TARGETS = 8;
const COLUMNS = ['Waited for', 'Caller of the worst', '#calls', '#failed', '#in total', '#worst'];

/** @param {SlowIOTarget} group */
function row({ type, protocol, method, target, count, errors, totalMs, worstMs, caller }) {
  return h(
    'tr',
    h('td.name', h('span.faint', `${protocol ?? type} `), format.requestName(method ?? null, target)),
    h('td.name', caller && `${caller.functionName} `, caller && h('code.place', format.location(caller))),
    h('td.number', format.count(count)),
    h(errors ? 'td.number.bad' : 'td.number.faint', format.count(errors)),
    ...[totalMs, worstMs].map((ms) => h('td.number', format.duration(ms))),
  );
}

/** @param {Report} report */
export function slowIOView({ slowIOTargets = [], omitted }) {
  if (!slowIOTargets.length) return undefined;
  return h(
    'section.panel.slow-io',
    h('header', h('h2', 'Slow I/O', h('span.faint', 'asynchronous: it delays requests, but not the loop'))),
    table('table', COLUMNS, slowIOTargets.map(row), SHOWN_TARGETS),
    omitted.slowIOTargets > 0 && h('p.hint', `${format.count(omitted.slowIOTargets)} more did not fit in the report.`),
  );
}
