// The recordings, one a row, each with its stalls on a common axis.

import { button, choice, h, withAttributes } from '../../report/html/web/dom.js';
import * as format from '../../report/html/web/format.js';
import { Axis, extentOf, extentOfAll } from './strip.js';
import { servicesOf, stateTag } from './summaries.js';
import { CLOCKS_NOTE, days, link, moments, sentence, table } from './widgets.js';

/** @import { Recording, Scope, WallRange } from './served.js' */
/** @typedef {{ onRange: (range: WallRange) => void, onCompare: (name: string) => void }} Events */

const ROWS_AT_FIRST = 40;

/** @param {Recording} recording */
const stalledShare = ({ summary }) => (summary?.stalledMs ?? 0) / (summary?.watchedMs || 1);

/** An outage needs no stall. @param {Recording} recording */
const isDown = ({ summary }) => Number(summary?.state === 'crashed' || summary?.state === 'degraded');

/** The server lists the latest first. @type {Record<string, (a: Recording, b: Recording) => number>} */
const ORDERS = {
  'Failed, then most stalled': (a, b) => isDown(b) - isDown(a) || stalledShare(b) - stalledShare(a),
  'Worst stall first': (a, b) => (b.summary?.worstMs ?? 0) - (a.summary?.worstMs ?? 0),
  'Latest first': () => 0,
  'By host': (a, b) => a.host.localeCompare(b.host, 'en', { numeric: true }),
};

/** @param {Recording} recording */
function whenCell(recording) {
  const { from, to } = extentOf(recording);
  if (!from) return h('td');
  const isKnown = recording.ended || recording.summary;
  const length = [isKnown && format.duration(to - from), !recording.ended && 'unfinished'];
  return h('td.when', moments.format(from), h('small', length.filter(Boolean).join(', ')));
}

/** @param {Recording} recording */
function figureCells(recording) {
  const { stallCount = 0, worstMs = 0, loopCount = 0, stalledPid } = recording.summary ?? {};
  const share = [
    format.percent(100 * stalledShare(recording)),
    loopCount > 1 && h('small', `pid ${stalledPid}`),
  ];
  return [
    h('td.number', stallCount > 0 && format.count(stallCount)),
    h('td.number', ...(stallCount > 0 ? share : [])),
    h('td.number', worstMs > 0 && format.duration(worstMs)),
  ];
}

/** @param {string} text */
const oneLine = (text, whole = text) => withAttributes(h('small', text), { title: whole });

export class RecordingTable {
  #rowsMax = ROWS_AT_FIRST;
  #order = choice('Order', Object.keys(ORDERS), () => this.#redraw());
  #redraw;
  #events;

  /**
   * @param {() => void} redraw
   * @param {Events} events
   */
  constructor(redraw, events) {
    this.#redraw = redraw;
    this.#events = events;
    this.#order.dataset.focus = 'order';
  }

  /**
   * @param {Recording} recording
   * @param {Axis} axis
   * @param {Scope} scope
   * @param {boolean} isCopy
   */
  #row(recording, axis, scope, isCopy) {
    const { name, host, pid, title, summary } = recording;
    const opener = link('report', { recording: name, ...scope }, servicesOf(recording).join(', ') || 'unknown');
    const comparer = button(() => this.#events.onCompare(name), 'Compare');
    return h(
      'tr.recording',
      h(
        'td',
        withAttributes(opener, { 'data-focus': `open ${name}` }),
        pid > 0 && oneLine(`${pid} ${title.replace(/(^| )\/\S*\//g, '$1')}`, title),
        oneLine(name),
      ),
      withAttributes(h('td', host), { title: host }),
      whenCell(recording),
      h('td', stateTag(recording), isCopy && h('small', 'copy')),
      ...figureCells(recording),
      h('td', summary?.problem ? h('small', sentence(summary.problem)) : axis.strip(recording, scope.service)),
      h('td', !summary?.problem && withAttributes(comparer, { 'data-focus': `compare ${name}` })),
    );
  }

  /**
   * @param {Recording[]} recordings
   * @param {Scope} scope
   * @param {Set<Recording>} copies
   */
  view(recordings, scope, copies) {
    const axis = new Axis(extentOfAll(recordings, scope), this.#events.onRange);
    const shown = [...recordings].sort(ORDERS[this.#order.value]).slice(0, this.#rowsMax);
    const titles = ['Service', 'Host', 'Start', 'State', '#Stalls', '#Stalled', '#Worst', '', ''];
    const list = table(
      'table.listing',
      titles,
      shown.map((one) => this.#row(one, axis, scope, copies.has(one))),
    );
    list.querySelector('th:nth-last-child(2)')?.append(axis.ruler());
    const showAll = () => {
      this.#rowsMax = Infinity;
      this.#redraw();
    };
    return h(
      'section.panel.recordings',
      h(
        'header',
        h('h2', 'Recordings', h('span.faint', days.formatRange(axis.from, axis.to))),
        this.#order,
      ),
      h(
        'p.hint',
        `${CLOCKS_NOTE} Drag over the marks to narrow the time, or click one to open that stall.`,
      ),
      h('div.scroller', list),
      shown.length < recordings.length &&
        button(showAll, `Show all ${format.count(recordings.length)}`),
    );
  }
}
