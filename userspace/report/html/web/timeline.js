// One loop's stalls, states, collections and resources on one axis that can be zoomed.

import { button, fill, h, onKeys, watchWidth, withAttributes } from './dom.js';
import * as format from './format.js';
import { marksRow, resourceRow, rulerRow, statesRow } from './lanes.js';
import { causeColour } from './theme.js';

/** @import { Axis, Row } from './lanes.js' */
/** @import { Slice } from './profile.js' */
/** @import { Lane, LoopId, Range, Report, Stall, Timeline, TimelineLoop } from './types.js' */

const NARROWEST_MS = 5;
const LABELLED_STALLS_MAX = 200;
const PAN_SHARE = 0.25;
const WHEEL_PX_PER_DOUBLING = 200;
const HINT = 'Drag to select. Keys: ← → pan, + − zoom, 0 all, N and P next and previous stall.';

/**
 * By title: the loop's own lanes, those of its process and host, and the counters of other loops
 * of that process, which may be what disturbs it.
 * @param {Lane[]} lanes
 * @param {LoopId} loop
 */
function lanesFor(lanes, { pid, tid }) {
  const near = lanes.filter((lane) => !lane.pid || lane.pid === pid);
  return [...new Set(near.map(({ title }) => title))]
    .map((title) => near.filter((lane) => lane.title === title))
    .map((group) => (group.some((lane) => !lane.tid) ? group : group.filter((l) => l.tid === tid)))
    .filter((group) => group.length)
    .map((group) => group.sort((a, b) => Number(b.tid === tid) - Number(a.tid === tid)));
}

/**
 * @param {HTMLElement} element
 * @param {string} colour
 * @param {string} text
 */
function asMark(element, colour, text) {
  element.classList.add('mark');
  element.style.color = `var(${colour})`;
  return withAttributes(element, { title: text, 'aria-label': text });
}

export class TimelineView {
  #rowsElement = withAttributes(h('div.lanes'), {
    tabindex: '0',
    'data-entry': '',
    role: 'application',
    'aria-label': `Timeline. ${HINT}`,
  });
  #gauge = h('div.lane-chart');
  #rangeLabel = h('span.faint.range');
  #report;
  #timeline;
  #events;
  /** @type {Axis} */
  #axis;
  /** @type {Row[]} */
  #rows = [];
  /** @type {Map<Stall, HTMLElement>} */
  #stallMarks = new Map();
  /** @type {Stall | undefined} */
  #stall;

  /**
   * @param {Report} report
   * @param {Timeline} timeline
   * @param {object} events
   * @param {() => void} events.onRange
   * @param {(stall: Stall) => void} events.onClick
   * @param {(stall: Stall | undefined) => void} events.onStep to the next or previous stall, or to none
   * @param {HTMLElement | false} loopChoice
   */
  constructor(report, timeline, events, loopChoice) {
    const { startMs, durationMs, wallStart } = report.window;
    this.#report = report;
    this.#timeline = timeline;
    this.#events = events;
    this.range = this.whole = { from: startMs, to: startMs + Math.max(durationMs, NARROWEST_MS) };
    this.#axis = {
      wallOffsetMs: Date.parse(wallStart) - startMs,
      onSelect: (shares) => {
        const { from, to } = this.range;
        this.setRange({ from: from + shares.from * (to - from), to: from + shares.to * (to - from) });
        if (this.#stall) events.onStep(undefined);
      },
    };
    this.element = h(
      'section.panel.timeline',
      h(
        'header',
        h('h2', 'Timeline', this.#rangeLabel),
        loopChoice,
        h(
          'div.buttons',
          button(() => this.#zoom(0.5), 'Zoom in'),
          button(() => this.#zoom(2), 'Zoom out'),
          button(() => this.setRange(this.whole), 'All'),
        ),
      ),
      h('div.lane.gauge', h('div'), this.#gauge),
      this.#rowsElement,
      h('p.hint', HINT),
    );
    this.#listen();
  }

  #listen() {
    onKeys(this.#rowsElement, {
      ArrowLeft: () => this.#pan(-PAN_SHARE),
      ArrowRight: () => this.#pan(PAN_SHARE),
      '+': () => this.#zoom(0.5),
      '=': () => this.#zoom(0.5),
      '-': () => this.#zoom(2),
      0: () => this.setRange(this.whole),
      n: () => this.stepStall(1),
      N: () => this.stepStall(1),
      p: () => this.stepStall(-1),
      P: () => this.stepStall(-1),
      Escape: () => this.#events.onStep(undefined),
    });
    this.#rowsElement.addEventListener('wheel', (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      const { left, width } = this.#gauge.getBoundingClientRect();
      event.preventDefault();
      this.#zoom(2 ** (event.deltaY / WHEEL_PX_PER_DOUBLING), (event.clientX - left) / width);
    });
    // The rows share the pointer's moves, but not its leaving.
    this.#rowsElement.addEventListener('mouseleave', () => {
      for (const { plot } of this.#rows) plot.setCursor({ left: -1, top: -1 });
    });
    watchWidth(this.#gauge, () => this.#draw());
    document.addEventListener('themechange', () => this.#rows.forEach(({ plot }) => plot.redraw()));
  }

  /** @param {number} ms on the common clock */
  wallMs(ms) {
    return ms + this.#axis.wallOffsetMs;
  }

  /** @param {number} ms on the common clock */
  timeOfDay(ms) {
    return format.timeOfDay(this.wallMs(ms));
  }

  /**
   * @param {TimelineLoop} loop
   * @param {Slice[]} slices
   */
  showLoop(loop, slices) {
    const [axis, timeline] = [this.#axis, this.#timeline];
    this.#rows.forEach(({ plot }) => plot.destroy());
    this.#rows = [
      rulerRow(axis),
      this.#stallsRow(loop),
      statesRow(axis, timeline, slices, this.#unseenSpans(loop), this.#report.quality.blindMs > 0),
      this.#pausesRow(loop),
      ...lanesFor(timeline.lanes, loop).map((lanes) =>
        resourceRow(axis, timeline, lanes, loop.tid),
      ),
    ];
    fill(this.#rowsElement, ...this.#rows.map(({ element }) => element));
    this.#draw();
  }

  /**
   * Where a lack of samples does not mean that the loop was idle: before and after it was watched,
   * in blind time, while loopscope held it, and within its stalls.
   * @param {TimelineLoop} loop
   */
  #unseenSpans({ tid, startMs, endMs }) {
    const { from, to } = this.whole;
    const { ownPauses = [], stalls } = this.#report;
    const spans = [
      { startMs: from, durationMs: startMs - from },
      { startMs: endMs ?? to, durationMs: to - (endMs ?? to) },
      ...[...this.#timeline.blind, ...ownPauses, ...stalls].filter((span) => !span.tid || span.tid === tid),
    ];
    return spans.filter(({ durationMs }) => durationMs > 0);
  }

  /** @param {LoopId} loop */
  #stallsRow({ tid }) {
    const stalls = this.#report.stalls.filter((stall) => stall.tid === tid);
    const delays = this.#report.wakeDelays.filter((delay) => delay.tid === tid);
    /** @param {Stall} stall */
    const label = ({ cause }) => stalls.length <= LABELLED_STALLS_MAX && h('span', h('span.cause', cause));
    this.#stallMarks = new Map(
      stalls.map((stall) => {
        const element = button(() => this.#events.onClick(stall), label(stall));
        const text = `Stall ${stall.id}: ${stall.cause}, ${format.duration(stall.durationMs)}`;
        element.tabIndex = -1;
        return [stall, asMark(element, causeColour(stall.cause), text)];
      }),
    );
    const delayMarks = delays.map((span) => {
      const text = `Wake delay: ${span.cause}, ${format.duration(span.durationMs)}`;
      return { span, element: asMark(h('div.delay'), causeColour(span.cause), text) };
    });
    const note = delays.length ? 'hatched: wake delays' : stalls.length ? 'click one' : 'none seen';
    return marksRow(this.#axis, { title: 'Stalls', note, height: 32 }, [
      ...delayMarks,
      ...[...this.#stallMarks].map(([span, element]) => ({ span, element })),
    ]);
  }

  /** @param {LoopId} loop */
  #pausesRow({ tid }) {
    const gc = this.#report.loops.find((loop) => loop.tid === tid)?.gc;
    const marks = (gc?.pauses ?? []).map((span) => {
      const element = h(span.kind === 'scavenge' ? 'div.minor' : 'div');
      const text = `${span.kind}, ${format.duration(span.durationMs)}`;
      return { span, element: asMark(element, '--violet', text) };
    });
    const isCut = this.#report.omitted.gcPauses > 0;
    const note = !gc?.exact ? 'from samples' : isCut ? 'v8, the longest' : 'v8';
    return marksRow(this.#axis, { title: 'GC pauses', note, height: 22 }, marks);
  }

  /** @param {Stall | undefined} stall is marked, and brought into view */
  markStall(stall) {
    const { from, to } = this.range;
    this.#stall = stall;
    for (const [known, mark] of this.#stallMarks) mark.ariaPressed = String(known === stall);
    if (stall && (stall.startMs > to || stall.startMs + stall.durationMs < from)) {
      const start = stall.startMs - (to - from) / 2;
      this.setRange({ from: start, to: start + to - from });
    }
  }

  /** @param {1 | -1} direction */
  stepStall(direction) {
    const stalls = [...this.#stallMarks.keys()];
    const next = this.#stall
      ? stalls[stalls.indexOf(this.#stall) + direction]
      : (stalls.find(({ startMs }) => startMs >= this.range.from) ?? stalls.at(-1));
    if (next) this.#events.onStep(next);
  }

  /** @param {Range} range is moved and cut to lie within the run */
  setRange(range) {
    const whole = this.whole;
    const length = Math.min(Math.max(range.to - range.from, NARROWEST_MS), whole.to - whole.from);
    const from = Math.max(Math.min(range.from, whole.to - length), whole.from);
    this.range = { from, to: from + length };
    this.#draw();
    this.#events.onRange();
  }

  /**
   * @param {number} factor of the range's length
   * @param {number} pivot the place that stays put, from 0 to 1
   */
  #zoom(factor, pivot = 0.5) {
    const { from, to } = this.range;
    const start = from + (to - from) * pivot * (1 - factor);
    this.setRange({ from: start, to: start + (to - from) * factor });
  }

  /** @param {number} share of the range's length */
  #pan(share) {
    const { from, to } = this.range;
    this.setRange({ from: from + (to - from) * share, to: to + (to - from) * share });
  }

  #draw() {
    const { from, to } = this.range;
    const width = this.#gauge.clientWidth;
    const times = `${this.timeOfDay(from)} to ${this.timeOfDay(to)}`;
    fill(this.#rangeLabel, `${times} (${format.duration(to - from)})`);
    for (const { plot, show } of width ? this.#rows : []) {
      if (plot.width !== width) plot.setSize({ width, height: plot.height });
      show(this.range);
    }
  }
}
