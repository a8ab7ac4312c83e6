// Recordings and their stalls on one axis of wall time. A drag over any strip chooses a range.

import { h, withAttributes } from '../../report/html/web/dom.js';
import { onDragOver } from '../../report/html/web/drag.js';
import * as format from '../../report/html/web/format.js';
import { causeColour } from '../../report/html/web/theme.js';
import { link } from './widgets.js';

/** @import { Range } from '../../report/html/web/types.js' */
/** @import { Mark, Recording, WallRange } from './served.js' */

const [SECOND, MINUTE, DAY] = [1000, 60_000, 86_400_000];
const STEPS_MS = format.TIME_STEPS_MS.filter((ms) => ms >= SECOND && ms < DAY);
const TICKS_MAX = 6;
// A later one would have no room for its label.
const LAST_TICK_SHARE = 0.87;
const MARK_PLACES = 160;
const MARK_MIN_PX = 3;
const MARGIN_MS = 5 * SECOND;
const shortDays = new Intl.DateTimeFormat('en-GB', { day: 'numeric', month: 'short' });

/** @param {Recording} recording */
export function extentOf({ startMs, endMs, summary }) {
  return { from: startMs, to: Math.max(startMs, endMs, summary?.toMs ?? 0) };
}

/** @param {number} ms @param {number} stepMs */
function tickLabel(ms, stepMs) {
  const time = format.timeOfDay(ms, false);
  if (time === '00:00:00' || stepMs >= DAY) return shortDays.format(ms);
  return stepMs < MINUTE ? time : time.slice(0, 5);
}

/**
 * The time that they cover, within the limits.
 * @param {Recording[]} recordings
 * @param {WallRange} limits
 */
export function extentOfAll(recordings, limits) {
  const extents = recordings.filter(({ startMs }) => startMs).map(extentOf);
  const first = extents.length ? Math.min(...extents.map(({ from }) => from)) : Date.now();
  const last = Math.max(first, ...extents.map(({ to }) => to));
  const from = Math.max(limits.from ?? 0, first);
  return { from, to: Math.max(Math.min(limits.to ?? Infinity, last), from + SECOND) };
}

/**
 * The range of the report that shows something in its setting.
 * @param {Range} range
 */
export function around({ from, to }) {
  return { from: Math.floor(from - MARGIN_MS), to: Math.ceil(to + MARGIN_MS) };
}

export class Axis {
  #onRange;

  /**
   * @param {Range} range
   * @param {(range: Range) => void} onRange
   */
  constructor({ from, to }, onRange = () => {}) {
    this.from = from;
    this.to = to;
    this.#onRange = onRange;
  }

  /** @param {number} ms */
  #share(ms) {
    return Math.min(Math.max((ms - this.from) / (this.to - this.from), 0), 1);
  }

  /**
   * @param {HTMLElement} element
   * @param {Range} range
   */
  place(element, { from, to }) {
    // What begins at the very end must not be pushed out of sight.
    element.style.left = `min(${100 * this.#share(from)}%, 100% - ${MARK_MIN_PX}px)`;
    if (to > from) element.style.width = `${100 * (this.#share(to) - this.#share(from))}%`;
    return element;
  }

  ruler() {
    const leastMs = (this.to - this.from) / TICKS_MAX;
    const stepMs = STEPS_MS.find((ms) => ms >= leastMs) ?? Math.ceil(leastMs / DAY) * DAY;
    const zoneMs = new Date(this.from).getTimezoneOffset() * MINUTE;
    const ticks = [];
    for (
      let ms = Math.ceil((this.from - zoneMs) / stepMs) * stepMs + zoneMs;
      this.#share(ms) < LAST_TICK_SHARE;
      ms += stepMs
    ) {
      ticks.push(this.place(h('span.wall-tick', h('span', tickLabel(ms, stepMs))), { from: ms, to: ms }));
    }
    return this.#draggable(h('div.strip.ticks', ...ticks));
  }

  /**
   * @param {Recording} recording
   * @param {string} [service] the one that its summary is of
   */
  strip(recording, service) {
    /** @type {Map<number, Mark>} */
    const longest = new Map();
    for (const mark of recording.summary?.marks ?? []) {
      const place = Math.round(this.#share(mark[0]) * MARK_PLACES);
      if (mark[1] > (longest.get(place)?.[1] ?? 0)) longest.set(place, mark);
    }
    const extent = recording.startMs > 0 && this.place(h('div.extent'), extentOf(recording));
    const marks = [...longest.values()].map((mark) => this.#mark({ recording: recording.name, service }, mark));
    const holes = (recording.summary?.holes ?? []).map((hole) =>
      this.place(withAttributes(h('div.hole'), { title: 'This time cannot be read' }), hole),
    );
    return this.#draggable(h('div.strip', extent, ...holes, ...marks));
  }

  /**
   * @param {{ recording: string, service?: string }} whose
   * @param {Mark} mark
   */
  #mark(whose, [startMs, durationMs, cause, stall]) {
    const time = { from: startMs, to: startMs + durationMs };
    const element = withAttributes(link('report', { ...whose, ...around(time), stall, delay: !stall && startMs }), {
      class: 'mark',
      title: `${cause}, ${format.duration(durationMs)}, at ${format.moment(startMs)}`,
      tabindex: '-1',
      draggable: 'false',
    });
    element.style.color = `var(${causeColour(cause)})`;
    return this.place(element, time);
  }

  /** @param {HTMLElement} element */
  #draggable(element) {
    // So that a refresh does not keep a strip whose drags are measured on an older axis.
    element.dataset.range = `${this.from}-${this.to}`;
    onDragOver(element, (shares) => {
      const [from, to] = [shares.from, shares.to].map((share) =>
        Math.round(this.from + share * (this.to - this.from)),
      );
      if (to > from) this.#onRange({ from, to });
    });
    return element;
  }
}
