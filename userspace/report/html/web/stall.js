// The panel beside the timeline: one stall in full, or the worst of the range.

import { button, fill, firstOf, h, swatch, withAttributes } from './dom.js';
import { asOneTabStop, focusOn } from './focus.js';
import * as format from './format.js';
import { PARTS, causeColour, legend } from './theme.js';

/** @import { Child } from './dom.js' */
/** @import { Finding, Frame, Report, Stall } from './types.js' */

const LISTED_STALLS = 14;
const LISTED_CALLERS = 4;
const LISTED_FRAMES = 10;
const NOTABLE_PART = 0.005;

/** @param {string} cause */
export function causeLabel(cause) {
  return h('span.cause', swatch(causeColour(cause)), cause);
}

/**
 * The function, the place and the line to open.
 * @param {Frame | null | undefined} culprit
 */
export function culpritBlock(culprit) {
  if (!culprit) return null;
  return h(
    'div.culprit',
    h('p', h('b', culprit.functionName), ' ', h('code.place', format.location(culprit))),
    culprit.source && h('code.source', culprit.source),
  );
}

/** @param {Stall} stall */
function breakdown({ breakdown: parts, durationMs }) {
  const notable = Object.entries(parts)
    .filter(([, ms]) => ms >= NOTABLE_PART * durationMs)
    .sort((a, b) => b[1] - a[1]);
  const segments = notable.map(([key, ms]) => {
    const segment = swatch(PARTS[key].colour);
    segment.style.flexGrow = String(ms);
    return segment;
  });
  const rows = notable.map(([key, ms]) =>
    h(
      'tr',
      h('td', swatch(PARTS[key].colour), PARTS[key].label),
      h('td.number', format.duration(ms)),
      h('td.number.faint', format.percent((100 * ms) / durationMs)),
    ),
  );
  return h('div.breakdown', h('div.bar', ...segments), h('table', ...rows));
}

/**
 * @param {string} key
 * @param {unknown} value
 * @returns {string}
 */
function evidenceText(key, value) {
  if (Array.isArray(value)) return value.map((item) => item.functionName ?? item).join(', ');
  if (typeof value === 'object') return /** @type {Frame} */ (value).functionName;
  if (typeof value !== 'number') return String(value);
  return format.figure(value, key === 'wakeDelayMs' ? 'ms' : (legend.units[key] ?? ''));
}

/** @param {Stall} stall */
function facts({ evidence, wakeDelayMs, lostEvents }) {
  const known = Object.entries({
    ...evidence,
    ...(wakeDelayMs >= 1 && { wakeDelayMs }),
    ...(lostEvents > 0 && { lostEvents }),
  });
  const rows = known.flatMap(([key, value]) => {
    const words = key.replace(/(Ms|Bytes)$/, '').replace(/[A-Z]/g, ' $&');
    return [h('dt', words.toLowerCase()), h('dd', evidenceText(key, value))];
  });
  return rows.length > 0 && h('div', h('h3', 'Evidence'), h('dl', ...rows));
}

/** @param {Frame} frame */
function frameItem(frame) {
  const place = withAttributes(h('span.faint', format.shortLocation(frame)), { title: format.location(frame) });
  return h(frame.kind === 'js' ? 'li' : 'li.faint', frame.functionName, ' ', place);
}

/**
 * @param {string} title
 * @param {Frame[]} frames
 * @param {Frame[]} brief those to list until all are asked for
 */
function frameList(title, frames, brief = frames) {
  const list = h('ol.frames', ...brief.map(frameItem));
  const showAll = () => {
    fill(list, ...frames.map(frameItem));
    more.remove();
    focusOn(list);
  };
  const more = withAttributes(button(showAll, `Show all ${format.counted(frames.length, 'frame')}`), { class: 'more' });
  return frames.length > 0 && h('div', h('h3', title), list, brief.length < frames.length && more);
}

/** @param {Stall} stall */
function callers({ stack, asyncStack }) {
  const scripts = stack.filter(({ kind }) => kind === 'js');
  return [
    frameList('Stack, innermost first', stack, (scripts.length ? scripts : stack).slice(0, LISTED_FRAMES)),
    frameList('Awaited by, innermost first', asyncStack.filter(({ beganWork }) => !beganWork)),
    frameList('Begun by', asyncStack.filter(({ beganWork }) => beganWork)),
  ];
}

/**
 * Those of the application, innermost first.
 * @param {Finding} finding
 */
export function asyncCallersLine({ asyncStack = [] }) {
  const own = asyncStack.filter((frame) => frame.kind === 'js' && !frame.package && !frame.url.startsWith('node:'));
  const names = own.slice(0, LISTED_CALLERS).map((frame) => `${frame.functionName} (${format.shortLocation(frame)})`);
  if (own.length > LISTED_CALLERS) names.push(`and ${format.count(own.length - LISTED_CALLERS)} more`);
  return own.length > 0 && h('p.awaited', h('b', own[0].beganWork ? 'Begun by ' : 'Awaited by '), names.join(', '));
}

/**
 * @param {Stall} stall
 * @param {string} timeOfDay
 * @param {Child[]} requests what it has to do with them
 */
export function stallDetails(stall, timeOfDay, requests) {
  const isOpenEnded = stall.ongoing || stall.startedBeforeAttach || (stall.endedByExit && stall.uncertaintyMs > 0);
  const length = `${isOpenEnded ? 'at least ' : ''}${format.duration(stall.durationMs)}`;
  return [
    h('p.stall-title', causeLabel(stall.cause), h('b', length)),
    h('p.faint', `From ${timeOfDay}`, stall.ongoing && ', and it had not ended'),
    culpritBlock(stall.culprit),
    h('h3', 'Where the time went'),
    breakdown(stall),
    ...requests,
    facts(stall),
    ...callers(stall),
  ];
}

/**
 * @param {Report} report
 * @param {Stall[]} stalls those of a range
 * @param {(stall: Stall) => void} onStall
 */
export function stallList({ omitted, quality }, stalls, onStall) {
  const worst = [...stalls].sort((a, b) => b.durationMs - a.durationMs);
  const items = firstOf(worst, LISTED_STALLS, (stall) =>
    button(
      () => onStall(stall),
      h('b.number', format.duration(stall.durationMs)),
      causeLabel(stall.cause),
      withAttributes(h('span.faint', stall.culprit?.functionName), { title: stall.culprit?.functionName ?? '' }),
    ),
  );
  const mayLackSome = omitted.stalls > 0 || quality.blindMs > 0;
  return [
    items.length > 0 && asOneTabStop(h('div.stall-list', ...items)),
    !items.length && h('p.faint', mayLackSome ? 'None is known in this range.' : 'None in this range.'),
    omitted.stalls > 0 && h('p.hint', "The run's shortest stalls were not kept."),
    quality.blindMs > 0 && h('p.hint', `At least ${format.duration(quality.blindMs)} of the run was not seen.`),
  ];
}
