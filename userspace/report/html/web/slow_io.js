// The asynchronous calls that took too long, by what they waited for.

import { h, headingRow } from './dom.js';
import * as format from './format.js';

/** @import { Report, SlowIOTarget } from './types.js' */

/** @param {SlowIOTarget} group */
function row({ type, protocol, method, target, count, errors, totalMs, worstMs, caller }) {
  return h(
    'tr',
    h('td', h('span.faint', `${protocol ?? type} `), format.requestName(method ?? null, target)),
    h('td', caller && `${caller.functionName} `, caller && h('code.place', format.location(caller))),
    h('td.number', format.count(count)),
    h(errors ? 'td.number.bad' : 'td.number.faint', format.count(errors)),
    ...[totalMs, worstMs].map((ms) => h('td.number', format.duration(ms))),
  );
}

/** @param {Report} report */
export function slowIOView({ slowIOTargets = [], omitted }) {
  if (!slowIOTargets.length) return undefined;
  const head = headingRow(['Waited for', 'Caller of the worst', '#calls', '#failed', '#in total', '#worst']);
  return h(
    'section.panel.slow-io',
    h('header', h('h2', 'Slow I/O', h('span.faint', 'asynchronous: it delays requests, but not the loop'))),
    h('div', h('table', head, ...slowIOTargets.map(row))),
    omitted.slowIOTargets > 0 && h('p.hint', `${format.count(omitted.slowIOTargets)} more did not fit in the report.`),
  );
}
