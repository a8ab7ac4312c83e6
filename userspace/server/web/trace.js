// The requests that bear one trace id, in every recording that kept one.

import { h, input } from '../../report/html/web/dom.js';
import * as format from '../../report/html/web/format.js';
import { caveats, prose } from '../../report/html/web/prose.js';
import { causedStallButtons, requestKey } from '../../report/html/web/requests.js';
import { table } from '../../report/html/web/table.js';
import { currentView } from '../../report/html/web/view.js';
import { waterfall } from '../../report/html/web/waterfall.js';
import { address, ask } from './api.js';
import { Axis, around } from './strip.js';
import { CLOCKS_NOTE, awaited, link, oneFieldForm } from './widgets.js';

/** @import { Range, Request } from '../../report/html/web/types.js' */
/** @import { Hit, TraceSearch } from './served.js' */
/** @typedef {{ hit: Hit, request: Request, time: Range }} Sighting The time is wall time. */

const SHOWN_MAX = 100;
const NONE_NOTE =
  'Only slow and failed requests are kept, and only under --requests; add --slow 0 to keep all. Damaged parts cannot be searched.';

/** Searches the recordings that the first page's filters have chosen, or else all. */
export function traceForm() {
  const onTracePage = location.pathname.endsWith('/trace');
  const value = onTracePage ? (currentView().id ?? '') : '';
  const field = input('Trace id', {
    type: 'search',
    placeholder: 'Trace id or traceparent',
    value,
  });
  return oneFieldForm(field, 'Look up', (id) => {
    /** @type {Record<string, string>} */
    const { service, host, from, to } = location.pathname.endsWith('/') ? currentView() : {};
    location.assign(address('trace', { id, service, host, from, to }));
  });
}

/**
 * @param {Hit} hit
 * @param {{ startMs: number, durationMs: number }} span on that host's own clock
 */
function wallTimeOf({ report: { window } }, { startMs, durationMs }) {
  const from = Date.parse(window.wallStart) + startMs - window.startMs;
  return { from, to: from + durationMs };
}

/** @param {Request} request */
const titleOf = ({ method, path }) => format.requestName(method, path);

/** @param {Sighting[]} sightings in time order */
function lineUp(sightings) {
  const [{ time: first }] = sightings;
  const axis = new Axis({
    from: first.from,
    to: Math.max(...sightings.map(({ time }) => time.to)),
  });
  const rows = sightings.map(({ hit, request, time }) =>
    h(
      'tr',
      h('td', hit.services.join(', ')),
      h('td', hit.host),
      h('td.name', titleOf(request)),
      h('td.number', `+${format.duration(time.from - first.from)}`),
      h('td.number', format.duration(request.durationMs)),
      h('td.along', h('div.strip', axis.place(h('div.extent'), time))),
    ),
  );
  return h(
    'section.panel.line-up',
    table('table.listing', ['Service', 'Host', 'Request', '#Start', '#Length', ''], rows),
    h('p.hint', CLOCKS_NOTE),
  );
}

/** @param {Sighting} sighting */
function requestPanel({ hit, request, time }) {
  const recording = hit.name;
  /** @param {number} id */
  const openerOf = (id) => {
    const stall = hit.report.stalls.find((known) => known.id === id);
    const query = stall && { recording, ...around(wallTimeOf(hit, stall)), stall: id };
    return query && (() => location.assign(address('report', query)));
  };
  return h(
    'article.panel.requests.sighting',
    h(
      'header',
      h(
        'h2',
        titleOf(request),
        h(request.failed ? 'span.faint.bad' : 'span.faint', `${request.status ?? request.outcome}`),
      ),
      h(
        'span.faint',
        `${hit.services.join(', ')} on ${hit.host}, ${format.dayRange(time.from)} ${format.timeOfDay(time.from)}`,
      ),
      ...causedStallButtons(request, openerOf),
      link('report', { recording, ...around(time), request: requestKey(request) }, 'Open this time'),
    ),
    h('p.request-verdict', ...prose(request.verdict)),
    waterfall(request, openerOf),
  );
}

/**
 * @param {TraceSearch} search
 * @param {Record<string, string>} query
 */
function results({ hits, searched, skipped, cut }, { id, service, host, from, to }) {
  const seen = new Set();
  /** Copies of a recording hold the same request. @param {Sighting} sighting */
  const isNew = ({ hit, request }) => {
    const key = JSON.stringify([hit.id, request.startMs, request.durationMs, titleOf(request)]);
    return !seen.has(key) && seen.add(key);
  };
  const all = hits
    .flatMap((hit) =>
      (hit.report.requests ?? []).map((request) => ({
        hit,
        request,
        time: wallTimeOf(hit, request),
      })),
    )
    .filter(isNew)
    .sort((a, b) => a.time.from - b.time.from);
  const sightings = all.slice(0, SHOWN_MAX);
  const holderCount = new Set(all.map(({ hit }) => hit)).size;
  const among = format.counted(searched, 'recording');
  const found = `${format.counted(all.length, 'request')}, in ${format.count(holderCount)} of ${among}`;
  return [
    h('h1', ...(all.length ? [found] : [h('span.warn', 'Not found '), `in ${among}`])),
    !all.length && h('p.faint', NONE_NOTE),
    (service || host || from || to) &&
      h(
        'p.faint',
        'Only those that the filters chose were searched. ',
        link('trace', { id }, 'Search all'),
      ),
    caveats([
      skipped &&
        `${format.counted(skipped, 'recording')} not searched: unreadable, or beyond a limit.`,
      cut && 'Not all of the folder has been looked through.',
      all.length > SHOWN_MAX && `Only the first ${SHOWN_MAX} requests are shown.`,
    ]),
    sightings.length > 1 && lineUp(sightings),
    ...sightings.map(requestPanel),
  ];
}

/** @param {Record<string, string>} query */
export function tracePage(query) {
  document.title = format.visible(`loopscope: trace ${query.id}`);
  return h('main', awaited(ask('trace', query).then((search) => results(search, query))));
}
