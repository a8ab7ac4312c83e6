// The recordings, one a row, each with its stalls on a common axis.

import { button, fill, h, withAttributes } from '../../report/html/web/dom.js';
import { focusOn } from '../../report/html/web/focus.js';
import * as format from '../../report/html/web/format.js';
import { table } from '../../report/html/web/table.js';
import { amendView, currentView, keptChoice } from '../../report/html/web/view.js';
import { update } from './refresh.js';
import { Axis, extentOf, extentOfAll } from './strip.js';
import { servicesOf, stateTag } from './summaries.js';
import { CLOCKS_NOTE, link, sentence } from './widgets.js';

/** @import { Recording, Scope, WallRange } from './served.js' */
/** @typedef {{ onRange: (range: WallRange) => void, onCompare: (name: string) => void }} Events */

const ROWS_AT_FIRST = 40;

/** @param {Recording} recording */
const stalledShare = ({ summary }) => (summary?.stalledMs ?? 0) / (summary?.watchedMs || 1);

/** An outage needs no stall. @param {Recording} recording */
const isDown = ({ summary }) => Number(summary?.state === 'crashed' || summary?.state === 'degraded');

/** The server lists the latest first. @type {[key: string, text: string, compare: (a: Recording, b: Recording) => number][]} */
const ORDERS = [
  ['stalled', 'Failed, then most stalled', (a, b) => isDown(b) - isDown(a) || stalledShare(b) - stalledShare(a)],
  ['worst', 'Worst stall first', (a, b) => (b.summary?.worstMs ?? 0) - (a.summary?.worstMs ?? 0)],
  ['latest', 'Latest first', () => 0],
  ['host', 'By host', (a, b) => a.host.localeCompare(b.host, 'en', { numeric: true })],
];

/** @param {Recording} recording */
function whenCell(recording) {
  const { from, to } = extentOf(recording);
  if (!from) return h('td');
  const isKnown = recording.ended || recording.summary;
  const length = [isKnown && format.duration(to - from), !recording.ended && 'unfinished'];
  return h('td.when', format.moment(from), h('small', length.filter(Boolean).join(', ')));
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
  #order = keptChoice('Order', Object.fromEntries(ORDERS), () => this.#redraw());
  #days = h('span.faint');
  #body = h('div');
  #redraw;
  #events;

  /**
   * @param {() => void} redraw
   * @param {Events} events
   */
  constructor(redraw, events) {
    this.#redraw = redraw;
    this.#events = events;
    this.element = h(
      'section.panel.recordings',
      h('header', h('h2', 'Recordings', this.#days), this.#order),
      h('p.hint', `${CLOCKS_NOTE} Drag over the marks to narrow the time, or click one to open that stall.`),
      this.#body,
    );
  }

  #showAll() {
    amendView({ allRecordings: 1 });
    this.#redraw();
    focusOn(/** @type {HTMLElement} */ (this.#body.querySelectorAll('.recording .name a')[ROWS_AT_FIRST]));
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
        'td.name',
        withAttributes(opener, { 'data-key': `open ${name}` }),
        pid > 0 && oneLine(`${pid} ${title.replace(/(^| )\/\S*\//g, '$1')}`, title),
        oneLine(name),
      ),
      withAttributes(h('td', host), { title: host }),
      whenCell(recording),
      h('td', stateTag(recording), isCopy && h('small', 'copy')),
      ...figureCells(recording),
      h('td.along', summary?.problem ? h('small', ...sentence(summary.problem)) : axis.strip(recording, scope.service)),
      h('td', !summary?.problem && withAttributes(comparer, { 'data-key': `compare ${name}` })),
    );
  }

  /**
   * @param {Recording[]} recordings
   * @param {Scope} scope
   * @param {Set<Recording>} copies
   */
  show(recordings, scope, copies) {
    const axis = new Axis(extentOfAll(recordings, scope), this.#events.onRange);
    const [, , compare] = ORDERS[this.#order.selectedIndex];
    const shown = [...recordings].sort(compare).slice(0, currentView().allRecordings ? Infinity : ROWS_AT_FIRST);
    const titles = ['Service', 'Host', 'Start', 'State', '#Stalls', '#Stalled', '#Worst', '', ''];
    const list = table(
      'table.listing',
      titles,
      shown.map((one) => this.#row(one, axis, scope, copies.has(one))),
    );
    list.querySelector('th:nth-last-child(2)')?.append(axis.ruler());
    this.element.hidden = !recordings.length;
    fill(this.#days, format.dayRange(axis.from, axis.to));
    update(
      this.#body,
      list,
      shown.length < recordings.length && button(() => this.#showAll(), `Show all ${format.count(recordings.length)}`),
    );
  }
}
