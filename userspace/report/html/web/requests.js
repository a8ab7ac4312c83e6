// What --requests saw: the routes, the slow and the failed requests, and one of them in full.

import { button, fill, firstOf, h, headingRow, input, withAttributes } from './dom.js';
import * as format from './format.js';
import { requestName as named } from './format.js';
import { callName, waterfall } from './waterfall.js';

/** @import { CallSummary, Report, Request, RequestTotals, Route, Stall } from './types.js' */

const LISTED_REQUESTS = 100;
const HELD_UP_SHOWN = 3;
const LISTED_CALLS = 20;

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
  const rows = statements.slice(0, LISTED_CALLS).map((calls) =>
    h(
      'tr',
      h('td', ...callName(calls)),
      h('td.number', format.count(calls.count)),
      h(calls.failed ? 'td.number.bad' : 'td.number.faint', format.count(calls.failed)),
      ...[calls.totalMs, calls.totalMs / calls.count, calls.maxMs].map((ms) => h('td.number', format.duration(ms))),
    ),
  );
  const head = headingRow(['Outgoing calls', '#count', '#failed', '#in total', '#mean', '#max']);
  return rows.length > 0 && h('div.outgoing', h('table', head, ...rows));
}

export class RequestsView {
  #list = h('div.request-list');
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
    this.#search.addEventListener('input', () => this.#listRequests());
    const kept = `${format.duration(totals.slowMs)} or longer, and the failed`;
    this.element = h(
      'section.panel.requests',
      h('header', h('h2', 'Requests', h('span.faint', summary.join(' · '))), this.#search),
      h(
        'div.choosers',
        h('div.routes', this.#routeTable(report.routes ?? [])),
        h('div', h('h3', 'Slowest first', h('span.faint', kept)), this.#list),
      ),
      omittedCount > 0 && h('p.hint', `${format.counted(omittedCount, 'more such request')} did not fit in the report.`),
      unfollowedNote(totals),
      this.#details,
      callTable(report.calls ?? []),
    );
    this.#listRequests();
    this.#details.hidden = !this.#requests.length;
    if (this.#requests.length) this.#showRequest(this.#requests[0]);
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
        h('td', chooser),
        h('td.number', format.count(route.count)),
        alarming(route.failed),
        hangs && alarming(route.unanswered),
        ...times.map((ms) => h('td.number', ms === null ? '–' : format.duration(ms))),
        alarming(route.causedStalls),
      );
    });
    return h('table', headingRow(['Route', ...titles.map((title) => `#${title}`)]), ...rows);
  }

  /** @param {Route} route */
  #toggleRoute(route) {
    this.#route = route === this.#route ? undefined : route;
    for (const [one, chooser] of this.#routeButtons) chooser.ariaPressed = `${one === this.#route}`;
    const [slowest] = this.#listRequests();
    if (slowest) this.#showRequest(slowest);
  }

  /** Gives those that are listed. */
  #listRequests() {
    const wanted = this.#search.value.trim().toLowerCase();
    const route = this.#route;
    const matches = this.#requests
      .filter((one) => !route || (one.route === route.route && one.method === route.method))
      .filter((one) => `${named(one.method, one.path)} ${one.traceId} ${one.sdkTraceId ?? ''} ${one.requestId ?? ''}`.toLowerCase().includes(wanted));
    const listed = [
      ...matches.filter(({ failed }) => !failed).slice(0, LISTED_REQUESTS),
      ...matches.filter(({ failed }) => failed).slice(0, LISTED_REQUESTS),
    ].sort((a, b) => b.durationMs - a.durationMs);
    const more = matches.length - listed.length;
    this.#requestButtons = new Map(listed.map((one) => [one, this.#requestButton(one)]));
    fill(
      this.#list,
      ...this.#requestButtons.values(),
      !listed.length && h('p.faint', 'None.'),
      more > 0 && h('p.hint', `and ${format.count(more)} more; choose a route, or search`),
    );
    return listed;
  }

  /** @param {Request} request */
  #requestButton(request) {
    const chooser = button(
      () => this.#showRequest(request),
      h('b.number', format.duration(request.durationMs)),
      h('span', named(request.method, request.path)),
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

  /** @param {Request} request */
  #showRequest(request) {
    const { window } = this.#report;
    const wallMs = Date.parse(window.wallStart) + request.startMs - window.startMs;
    const stallIds = { Caused: request.causedStalls, 'May have caused': request.mayHaveCaused };
    const caused = Object.entries(stallIds).flatMap(([verb, ids]) =>
      ids.map((id) => {
        const show = this.#linkTo(id);
        return show && button(show, `${verb} stall ${id}`);
      }),
    );
    this.#request = request;
    for (const [one, chooser] of this.#requestButtons) chooser.ariaPressed = `${one === request}`;
    fill(
      this.#details,
      h(
        'header',
        h('h2', named(request.method, request.path)),
        outcomeOf(request),
        h('span.faint', format.timeOfDay(wallMs)),
        h('code.place', request.traceId),
        ...caused,
      ),
      h('p.request-verdict', request.verdict),
      waterfall(request, (id) => this.#linkTo(id)),
    );
  }

  /** @param {Request} request */
  #jumpTo(request) {
    const label = `${named(request.method, request.path)}, ${format.duration(request.durationMs)}`;
    return button(() => {
      this.#showRequest(request);
      this.#requestButtons.get(request)?.scrollIntoView({ block: 'nearest' });
      this.#details.scrollIntoView({ block: 'nearest' });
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
