// Ties the timeline, the stall's panel and the flame graphs to one loop, range and stall.

import { button, choice, fill, h } from './dom.js';
import * as format from './format.js';
import { slicesOf, slicesWithin } from './profile.js';
import { causedBy } from './requests.js';
import { Stacks } from './stacks.js';
import { stallDetails, stallList } from './stall.js';
import { TimelineView } from './timeline.js';

/** @import { Slice } from './profile.js' */
/** @import { RequestsView } from './requests.js' */
/** @import { Report, Stall, Timeline } from './types.js' */

// Zooming by wheel or key comes in bursts, and a flame graph is slow to draw.
const SETTLE_MS = 80;
// Times are rounded to a microsecond.
const ROUNDING_MS = 0.002;

export class Explorer {
  #panel = h('div.stall-body');
  #panelTitle = h('h2');
  #stallButtons;
  #report;
  #timeline;
  #view;
  #stacks;
  #loopChoice;
  #requests;
  #tid = 0;
  /** @type {Slice[]} */
  #slices = [];
  /** @type {Stall | undefined} */
  #stall;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #pending;

  /**
   * @param {Report} report
   * @param {Timeline} timeline with at least one loop
   * @param {RequestsView} [requests]
   */
  constructor(report, timeline, requests) {
    const { loops } = timeline;
    this.#report = report;
    this.#timeline = timeline;
    this.#requests = requests;
    this.#loopChoice = choice('Loop', loops.map(format.loopName), (index) => {
      this.#showLoop(loops[index].tid);
      this.showStall(undefined);
    });
    this.#view = new TimelineView(
      report,
      timeline,
      { onRange: () => this.#rangeChanged(), onStall: (stall) => this.showStall(stall) },
      loops.length > 1 && this.#loopChoice,
    );
    this.#stacks = new Stacks(timeline);
    this.#stallButtons = h(
      'div.buttons',
      button(() => this.#view.stepStall(-1), 'Previous'),
      button(() => this.#view.stepStall(1), 'Next'),
      button(() => this.#zoomToStall(), 'Zoom to it'),
      button(() => this.#stacks.element.scrollIntoView(), 'Flame graph'),
      button(() => this.showStall(undefined), 'Close'),
    );
    const aside = h('aside.panel.stall', this.#panelTitle, this.#stallButtons, this.#panel);
    aside.ariaLive = 'polite';
    this.#panel.tabIndex = -1;
    this.element = h('div.explorer', this.#view.element, aside, this.#stacks.element);
    this.#showLoop(report.blockingPatterns[0]?.tid);
    this.showStall(undefined);
  }

  /** @param {number | undefined} tid the first loop is shown if there is no such one */
  #showLoop(tid) {
    const { loops } = this.#timeline;
    const loop = loops.find((known) => known.tid === tid) ?? loops[0];
    this.#tid = loop.tid;
    this.#slices = slicesOf(this.#timeline, loop);
    this.#loopChoice.selectedIndex = loops.indexOf(loop);
    this.#view.showLoop(loop, this.#slices);
  }

  /** @param {Stall | undefined} stall with none, the whole range is shown */
  showStall(stall) {
    // What has the focus in there is about to go.
    const hadFocus =
      this.#panel.matches(':focus-within') || this.#stallButtons.matches(':focus-within');
    if (stall && stall.tid !== this.#tid) this.#showLoop(stall.tid);
    this.#stall = stall;
    this.#view.markStall(stall);
    this.#stallButtons.hidden = !stall;
    if (stall) this.#describeStall(stall);
    else this.#describeRange();
    if (hadFocus && (!stall || !this.#stallButtons.matches(':focus-within'))) {
      this.#panel.focus({ preventScroll: true });
    }
  }

  /** @param {Stall} stall */
  #describeStall(stall) {
    const endMs = stall.startMs + stall.durationMs + ROUNDING_MS;
    const slices = this.#slices.filter(
      (slice) => slice.inStall && slice.endMs > stall.startMs + ROUNDING_MS && slice.endMs <= endMs,
    );
    const thinned = this.#timeline.grainMs
      ? `, thinned to ${format.counted(slices.length, 'stack')}`
      : '';
    fill(this.#panelTitle, `Stall ${stall.id}`);
    const requests = [...causedBy(stall), ...(this.#requests?.describeStall(stall) ?? [])];
    fill(this.#panel, ...stallDetails(stall, this.#view.timeOfDay(stall.startMs), requests));
    this.#stacks.show(stall.tid === this.#tid ? slices : [], `of stall ${stall.id}${thinned}`);
  }

  #describeRange() {
    const { range } = this.#view;
    const stalls = this.#report.stalls.filter(
      ({ tid, startMs, durationMs }) =>
        tid === this.#tid && startMs < range.to && startMs + durationMs > range.from,
    );
    const scope = `of ${this.#view.timeOfDay(range.from)} to ${this.#view.timeOfDay(range.to)}`;
    fill(this.#panelTitle, 'Worst stalls');
    fill(this.#panel, ...stallList(this.#report, stalls, (stall) => this.showStall(stall)));
    this.#stacks.show(slicesWithin(this.#slices, range), scope);
  }

  #rangeChanged() {
    clearTimeout(this.#pending);
    this.#pending = setTimeout(() => this.#stall || this.#describeRange(), SETTLE_MS);
  }

  #zoomToStall() {
    if (!this.#stall) return;
    const { startMs, durationMs } = this.#stall;
    this.#view.setRange({ from: startMs - durationMs, to: startMs + 2 * durationMs });
  }
}
