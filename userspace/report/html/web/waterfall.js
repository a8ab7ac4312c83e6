// One request on a time axis: what it did or waited for, and below that its calls and its spans.

import { button, h, swatch, withAttributes } from './dom.js';
import * as format from './format.js';

/** @import { Calls, Cost, Range, Request, RequestCalls, RequestPart, Span, TraceSpan } from './types.js' */
/** @typedef {(stallId: number) => (() => void) | undefined} StallLink What shows that stall. */

const TICKS_MAX = 7;
// A later one would have no room for its label.
const LAST_TICK_SHARE = 0.84;
const BAR_MIN_PX = 2;
const INDENT_PX = 14;
const INDENTED_DEPTH_MAX = 10;

/** @type {Record<string, { label: string, colour: string }>} */
const KINDS = {
  queue: { label: 'queued', colour: '--yellow' },
  own: { label: 'its own work', colour: '--blue' },
  gc: { label: 'garbage collection', colour: '--violet' },
  behind: { label: 'behind', colour: '--red' },
  ioWait: { label: 'waiting for', colour: '--orange' },
  otherWait: { label: 'waiting for something unseen', colour: '--grey' },
};

const UNKNOWN_OWNER = { label: "its own or another's work, in", colour: '--pink' };

/** @type {[key: keyof Cost, title: string, show: (value: number) => string][]} */
const COSTS = [
  ['cpuMs', 'CPU', format.duration],
  ['gcMs', 'GC', format.duration],
  ['ioWaitMs', 'I/O wait', format.duration],
  ['lockWaitMs', 'lock wait', format.duration],
  ['otherWaitMs', 'other wait', format.duration],
  ['estimatedAllocatedBytes', 'allocated', (bytes) => `~${format.bytes(bytes)}`],
];

/**
 * Spans may go on after the answer. One that never ends is cut off.
 * @param {Request} request
 * @returns {Range}
 */
function rangeOf(request) {
  const all = [request, ...request.spans, ...request.calls];
  const ends = all.map((one) => one.startMs + ('unfinished' in one && one.unfinished ? 0 : one.durationMs));
  const from = Math.min(...all.map(({ startMs }) => startMs));
  return { from, to: Math.max(...ends, from + 0.001) };
}

/**
 * @param {HTMLElement} element
 * @param {Range} range
 * @param {Span} span
 */
function place(element, { from, to }, { startMs, durationMs }) {
  element.style.left = `min(${(100 * (startMs - from)) / (to - from)}%, 100% - ${BAR_MIN_PX}px)`;
  element.style.width = `${(100 * Math.min(durationMs, to - startMs)) / (to - from)}%`;
  return element;
}

/** @param {Range} range */
function ruler(range) {
  const least = (range.to - range.from) / TICKS_MAX;
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
  const ticks = Array.from({ length: Math.ceil((LAST_TICK_SHARE * (range.to - range.from)) / step) }, (_, i) =>
    place(h('span.tick', i ? format.duration(i * step) : '0'), range, {
      startMs: range.from + i * step,
      durationMs: step,
    }),
  );
  return h('th.track', ...ticks);
}

/**
 * @param {Range} range
 * @param {Span} span
 * @param {string} colour
 * @param {boolean} isUnsure
 */
function bar(range, span, colour, isUnsure) {
  const element = place(h(isUnsure ? 'span.stretch.unsure' : 'span.stretch'), range, span);
  element.style.color = `var(${colour})`;
  const title = `${format.duration(span.durationMs)}, from ${format.duration(span.startMs - range.from)}`;
  return withAttributes(element, { title });
}

/**
 * One row for all the parts that have the same wording.
 * @param {Request} request
 * @param {Range} range
 * @param {StallLink | undefined} linkTo
 */
function partRows({ parts }, range, linkTo) {
  /** @type {Map<string, RequestPart[]>} */
  const groups = new Map();
  for (const part of parts) {
    const key = `${part.kind} ${part.stallId} ${part.what} ${part.mayBeOwn}`;
    groups.set(key, [...(groups.get(key) ?? []), part]);
  }
  return [...groups.values()].map((group) => {
    const [{ kind, what, stallId, mayBeOwn }] = group;
    const { label, colour } = mayBeOwn ? UNKNOWN_OWNER : KINDS[kind];
    const show = stallId === undefined ? undefined : linkTo?.(stallId);
    const object = what ?? { behind: 'a stall', ioWait: 'I/O' }[kind];
    return h(
      'tr.part',
      h(
        'td.name',
        swatch(colour),
        object ? `${label} ${object} ` : label,
        show && button(show, `Stall ${stallId}`),
      ),
      h('td.track', ...group.map((part) => bar(range, part, colour, part.inferred))),
      h('td.number', format.duration(group.reduce((sum, part) => sum + part.durationMs, 0))),
    );
  });
}

/**
 * A statement, where it goes, and who sends it.
 * @param {Calls} calls
 */
export function callName({ statement, protocol, target, caller }) {
  return [
    withAttributes(h('code', statement), { title: `${protocol} at ${target}` }),
    caller && h('span.faint', ` from ${caller.functionName} `),
    caller && h('code.place', format.location(caller)),
  ];
}

/**
 * One row for all the calls of a statement. Its bar runs from the first to the last.
 * @param {RequestCalls} calls
 * @param {Range} range
 */
function callsRow(calls, range) {
  const { count, failed, unanswered, poolWaitMs } = calls;
  return h(
    'tr.calls',
    h(
      'td.name',
      count > 1 && h('b', `${format.count(count)} × `),
      ...callName(calls),
      poolWaitMs > 0 && h('span.warn', ` waited ${format.duration(poolWaitMs)} for a connection`),
      failed > 0 && h('span.tag.high', `${format.count(failed)} failed`),
      unanswered > 0 && h('span.tag.medium', `${format.count(unanswered)} unanswered`),
    ),
    h('td.track', bar(range, calls, '--orange', false)),
    h('td.number', format.duration(calls.totalMs)),
  );
}

/**
 * @param {TraceSpan} span
 * @param {Range} range
 * @param {typeof COSTS} costs
 */
function spanRow(span, range, costs) {
  const name = h(
    'td.name',
    `${span.name} `,
    span.failed && h('span.tag.high', 'failed'),
    span.unfinished && h('span.tag.medium', 'unfinished'),
  );
  name.style.paddingLeft = `${Math.min(span.depth, INDENTED_DEPTH_MAX) * INDENT_PX}px`;
  const cells = costs.map(([key, title, show]) =>
    span.total[key]
      ? withAttributes(h('td.number', show(span.total[key])), {
          'data-title': title,
          title: `Without its children: ${show(span.own[key])}`,
        })
      : h('td.number.faint.none', '–'),
  );
  return h(
    'tr.span',
    name,
    h('td.track', bar(range, span, span.failed ? '--red' : '--teal', span.unfinished)),
    h('td.number', span.unfinished ? '' : format.duration(span.durationMs)),
    ...cells,
  );
}

/** @param {Request} request */
function notes({ parts, spans }) {
  return [
    parts.some(({ inferred }) => inferred) && 'Hatched parts are inferred. ',
    spans.length > 0 && "A span's figures include its children's. Allocation is an estimate. ",
    spans.some(({ incomplete }) => incomplete) &&
      h('span.warn', 'Records were lost, so spans may be missing and figures too low.'),
  ];
}

/**
 * @param {Request} request an entry of a report's `requests`
 * @param {StallLink} [linkTo]
 */
export function waterfall(request, linkTo) {
  const { spans, calls } = request;
  const range = rangeOf(request);
  const costs = COSTS.filter(([key]) => spans.some(({ total }) => total[key] > 0));
  const titles = costs.map(([, title]) => h('th.number', title));
  const table = h(
    'table',
    h('tr.axis', h('th', 'Where the time went'), ruler(range), h('th.number', 'time')),
    ...partRows(request, range, linkTo),
    calls.length > 0 && h('tr.heading', h('th', 'Calls'), h('th'), h('th.number', 'in total')),
    ...calls.map((group) => callsRow(group, range)),
    spans.length > 0 &&
      h('tr.heading', h('th', 'Spans'), h('th'), h('th.number', 'length'), ...titles),
    ...spans.map((span) => spanRow(span, range, costs)),
  );
  return h('div.waterfall', h('div.scroller', table), h('p.hint', ...notes(request)));
}
