// What --requests saw: the routes, the slow and the failed requests, and one of them in full.

import { button, fill, firstOf, h, input, withAttributes } from './dom.js';
import { asOneTabStop, jumpTo, reveal } from './focus.js';
import * as format from './format.js';
import { requestName as named } from './format.js';
import { prose } from './prose.js';
import { table } from './table.js';
import { addDestination, amendView, followView, stepToView } from './view.js';
import { callName, waterfall } from './waterfall.js';

/** @import { CallSummary, Report, Request, RequestTotals, Route, Stall } from './types.js' */
/** @import { View } from './view.js' */

const LISTED_REQUESTS = 100;
const HELD_UP_SHOWN = 3;
const LISTED_CALLS = 8;

/** Names a request in an address. One trace may have several. @param {Request} request */
export const requestKey = ({ traceId, startMs }) => `${traceId}_${startMs}`;

/** @param {Route | undefined} route */
const routeKey = (route) => route && named(route.method, route.route);

/** @param {Request} request */
function outcomeOf({ status, grpcStatus, outcome, failed }) {
  const answer = grpcStatus ? `gRPC ${grpcStatus}` : String(status ?? '');
  const text = outcome === 'answered' ? answer : outcome;
  return h(failed ? 'span.bad' : 'span.faint', text);
}

/** @param {Request} request */
function stallTag({ causedStalls, mayHaveCaused }) {
  if (causedStalls.length) return h('span.tag.high', 'stalled the loop');
  return mayHaveCaused.length > 0 && h('span.tag.medium', 'may have stalled it');
}

/**
 * For a stall's panel: whose work it was. This is known without --requests too.
 * @param {Stall} stall
 */
export function causedBy({ request }) {
  if (!request) return [];
  return [
    h('h3', `Caused by ${format.workName(request)}${request.inferred ? ' (inferred)' : ''}`),
    request.path !== request.route && h('p', h('code', request.path)),
  ];
}

/**
 * @param {Request} request
 * @param {import('./waterfall.js').StallLink} linkTo
 */
export function causedStallButtons({ causedStalls, mayHaveCaused }, linkTo) {
  return Object.entries({ Caused: causedStalls, 'May have caused': mayHaveCaused }).flatMap(([verb, ids]) =>
    ids.map((id) => {
      const show = linkTo(id);
      return show && button(show, `${verb} stall ${id}`);
    }),
  );
}

/** @param {RequestTotals} totals */
function unfollowedNote(totals) {
  const { spans } = totals;
  const counts = Object.entries({
    'HTTP/2 connections': totals.http2Connections,
    upgrades: totals.upgrades,
    'malformed connections': totals.malformed,
    'requests lost track of': totals.lost,
    'unfinished spans': spans.unfinished,
    'spans without a parent': spans.orphans,
    'spans beyond a limit': spans.overLimit,
    'lost span records': spans.lostRecords,
  }).flatMap(([what, count]) => (count ? [`${what} (${format.count(count)})`] : []));
  return counts.length > 0 && h('p.hint', `Not followed to the end: ${counts.join(', ')}.`);
}

/** @param {CallSummary[]} statements by total time */
function callTable(statements) {
  const rows = statements.map((calls) =>
    h(
      'tr',
      h('td.name', ...callName(calls)),
      h('td.number', format.count(calls.count)),
      h(calls.failed ? 'td.number.bad' : 'td.number.faint', format.count(calls.failed)),
      ...[calls.totalMs, calls.totalMs / calls.count, calls.maxMs].map((ms) => h('td.number', format.duration(ms))),
    ),
  );
  const titles = ['Outgoing calls', '#count', '#failed', '#in total', '#mean', '#max'];
  return rows.length > 0 && h('div.outgoing', table('table', titles, rows, LISTED_CALLS));
}

export class RequestsView {
  #list = asOneTabStop(h('div.request-list.scroller'));
  #listedNote = h('p.hint');
  #details = h('div.request');
  #search = input('Path or trace id', { type: 'search', placeholder: 'Path or trace id' });
  #report;
  #requests;
  #onStall;
  /** @type {Map<Route, HTMLElement>} */
  #routeButtons = new Map();
  /** @type {Map<Request, HTMLElement>} */
  #requestButtons = new Map();
  /** @type {Route | undefined} */
  #route;
  /** @type {Request | undefined} */
  #request;

  /**
   * @param {Report} report
   * @param {RequestTotals} totals the report's
   * @param {((stall: Stall) => void) | undefined} onStall
   */
  constructor(report, totals, onStall) {
    const summary = [
      format.counted(totals.count, 'request'),
      `${format.count(totals.failed)} failed`,
      `${format.count(totals.heldUp)} held up by stalls`,
    ];
    const { requests: omittedCount } = report.omitted;
    this.#report = report;
    this.#requests = report.requests ?? [];
    this.#onStall = onStall;
    this.#search.addEventListener('input', () => this.#filterChanged());
    const kept = `${format.duration(totals.slowMs)} or longer, and the failed`;
    this.element = h(
      'section.panel.requests',
      h('header', h('h2', 'Requests', h('span.faint', summary.join(' · '))), this.#search),
      h(
        'div.choosers',
        asOneTabStop(h('div.routes', this.#routeTable(report.routes ?? []))),
        h('div', h('h3', 'Slowest first', h('span.faint', kept)), this.#list, this.#listedNote),
      ),
      omittedCount > 0 && h('p.hint', `${format.counted(omittedCount, 'more such request')} did not fit in the report.`),
      unfollowedNote(totals),
      this.#details,
      callTable(report.calls ?? []),
    );
    addDestination('request', () => this.#details);
    followView((view) => this.#showView(view));
  }

  /** @param {View} view */
  #showView({ route, search = '', request: key }) {
    const request = this.#requests.find((one) => requestKey(one) === key || one.traceId === key);
    this.#route = this.#report.routes?.find((one) => routeKey(one) === route);
    this.#search.value = search;
    this.#listRequests(request);
    if (key && !request) {
      this.#details.prepend(h('p.warn', 'The request that the link names is not in this report.'));
      this.#details.hidden = false;
    }
  }

  /** @param {Request} [request] */
  #viewOf(request) {
    return { route: routeKey(this.#route), search: this.#search.value, request: request && requestKey(request) };
  }

  /** @param {Route[]} routes */
  #routeTable(routes) {
    const hangs = routes.some(({ unanswered }) => unanswered);
    const counts = ['count', 'failed', ...(hangs ? ['unanswered'] : [])];
    const titles = [...counts, 'P50', 'P95', 'P99', 'max', 'stalls caused'];
    /** @param {number} count */
    const alarming = (count) => h(count ? 'td.number.bad' : 'td.number.faint', format.count(count));
    /** @param {Route} route */
    const isGuilty = ({ method, route, causedStalls }) =>
      causedStalls > 0 ||
      this.#report.blockingPatterns.some((one) => one.route === route && one.method === method);
    const guiltyFirst = [...routes].sort((a, b) => Number(isGuilty(b)) - Number(isGuilty(a)));
    const rows = guiltyFirst.map((route) => {
      const chooser = button(() => this.#toggleRoute(route), named(route.method, route.route));
      this.#routeButtons.set(route, withAttributes(chooser, { 'aria-pressed': 'false' }));
      const times = [route.p50Ms, route.p95Ms, route.p99Ms, route.p50Ms === null ? null : route.maxMs];
      return h(
        'tr',
        h('td.name', chooser),
        h('td.number', format.count(route.count)),
        alarming(route.failed),
        hangs && alarming(route.unanswered),
        ...times.map((ms) => h('td.number', ms === null ? '–' : format.duration(ms))),
        alarming(route.causedStalls),
      );
    });
    return table('table', [format.counted(routes.length, 'route'), ...titles.map((title) => `#${title}`)], rows);
  }

  /** @param {Route} route */
  #toggleRoute(route) {
    this.#route = route === this.#route ? undefined : route;
    this.#filterChanged();
  }

  #filterChanged() {
    this.#listRequests();
    amendView(this.#viewOf());
  }

  /** @param {Request} request */
  #isWanted({ method, route, path, traceId, sdkTraceId = '', requestId = '' }) {
    const text = `${named(method, path)} ${traceId} ${sdkTraceId} ${requestId}`.toLowerCase();
    const isOfRoute = !this.#route || (route === this.#route.route && method === this.#route.method);
    return isOfRoute && text.includes(this.#search.value.trim().toLowerCase());
  }

  /** @param {Request} [chosen] is listed and shown; by default the slowest is */
  #listRequests(chosen) {
    if (chosen && !this.#isWanted(chosen)) [this.#route, this.#search.value] = [undefined, ''];
    const matches = this.#requests.filter((one) => this.#isWanted(one));
    const listed = [
      ...new Set([
        ...matches.filter(({ failed }) => !failed).slice(0, LISTED_REQUESTS),
        ...matches.filter(({ failed }) => failed).slice(0, LISTED_REQUESTS),
        ...(chosen ? [chosen] : []),
      ]),
    ].sort((a, b) => b.durationMs - a.durationMs);
    const all = format.counted(matches.length, 'request');
    for (const [one, chooser] of this.#routeButtons) chooser.ariaPressed = `${one === this.#route}`;
    this.#requestButtons = new Map(listed.map((one) => [one, this.#requestButton(one)]));
    fill(this.#list, ...this.#requestButtons.values(), !listed.length && h('p.faint', 'None.'));
    fill(
      this.#listedNote,
      listed.length < matches.length ? `${listed.length} of ${all}; for the others choose a route, or search` : listed.length > 1 && all,
    );
    this.#showRequest(chosen ?? listed[0]);
    requestAnimationFrame(() => this.#scrollToChosen());
  }

  /** Within the list only; scrollIntoView() would move the window too. */
  #scrollToChosen() {
    const chooser = this.#request && this.#requestButtons.get(this.#request);
    if (chooser) this.#list.scrollTop = chooser.offsetTop - this.#list.clientHeight / 2;
  }

  /** @param {Request} request */
  #choose(request) {
    stepToView(this.#viewOf(request));
    this.#showRequest(request);
    reveal(this.#details);
  }

  /** @param {Request} request */
  #requestButton(request) {
    const chooser = button(
      () => this.#choose(request),
      h('b.number', format.duration(request.durationMs)),
      withAttributes(h('span.path', named(request.method, request.path)), { title: request.path }),
      h('span', stallTag(request)),
      outcomeOf(request),
    );
    return withAttributes(chooser, { 'aria-pressed': `${request === this.#request}` });
  }

  /** @param {number} stallId */
  #linkTo(stallId) {
    const stall = this.#report.stalls.find(({ id }) => id === stallId);
    const onStall = this.#onStall;
    return stall && onStall && (() => onStall(stall));
  }

  /** @param {Request | undefined} request */
  #showRequest(request) {
    this.#request = request;
    this.#details.hidden = !request;
    if (!request) return fill(this.#details);
    const { window } = this.#report;
    const wallMs = Date.parse(window.wallStart) + request.startMs - window.startMs;
    for (const [one, chooser] of this.#requestButtons) chooser.ariaPressed = `${one === request}`;
    fill(
      this.#details,
      h(
        'header',
        h('h2', named(request.method, request.path)),
        outcomeOf(request),
        h('span.faint', format.timeOfDay(wallMs)),
        h('code.place', request.traceId),
        ...causedStallButtons(request, (id) => this.#linkTo(id)),
      ),
      h('p.request-verdict', ...prose(request.verdict)),
      waterfall(request, (id) => this.#linkTo(id)),
    );
  }

  /** @param {Request} request */
  #jumpTo(request) {
    const label = `${named(request.method, request.path)}, ${format.duration(request.durationMs)}`;
    return button(() => {
      const unfiltered = !this.#isWanted(request) && { route: null, search: null };
      stepToView({ ...unfiltered, request: requestKey(request) });
      this.#listRequests(request);
      jumpTo(this.#details);
    }, label);
  }

  /**
   * For a stall's panel: the request that caused it, and those that it held up.
   * @param {Stall} stall
   */
  describeStall({ id, heldUp }) {
    const cause = this.#requests.find(({ causedStalls }) => causedStalls.includes(id));
    const suspects = this.#requests.filter(({ mayHaveCaused }) => mayHaveCaused.includes(id));
    const waiters = this.#requests.filter(
      ({ waitedBehind, mayHaveCaused }) => waitedBehind.includes(id) && !mayHaveCaused.includes(id),
    );
    /** @param {Request[]} some */
    const jumps = (some) => h('div.buttons', ...firstOf(some, HELD_UP_SHOWN, (one) => this.#jumpTo(one)));
    return [
      cause && h('div.buttons', this.#jumpTo(cause)),
      suspects.length > 0 && h('h3', 'May have been caused by'),
      suspects.length > 0 && jumps(suspects),
      heldUp?.count ? h('h3', `Held up ${format.counted(heldUp.count, 'request')}`) : null,
      jumps(waiters),
    ];
  }
}
