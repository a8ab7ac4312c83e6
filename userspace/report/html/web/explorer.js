// Ties the timeline, the stall's panel and the flame graphs to one loop, range and stall.

import { button, choice, fill, h } from './dom.js';
import { focusOn, isInSight, jumpTo } from './focus.js';
import * as format from './format.js';
import { slicesOf, slicesWithin } from './profile.js';
import { causedBy } from './requests.js';
import { Stacks } from './stacks.js';
import { stallDetails, stallList } from './stall.js';
import { TimelineView } from './timeline.js';
import { addDestination, amendView, followView, stepToView } from './view.js';

/** @import { Slice } from './profile.js' */
/** @import { RequestsView } from './requests.js' */
/** @import { Report, Stall, Timeline } from './types.js' */
/** @import { View } from './view.js' */

// Zooming by wheel or key comes in bursts, and a flame graph is slow to draw.
const SETTLE_MS = 80;
// Times are rounded to a microsecond.
const ROUNDING_MS = 0.002;
// A stall's title, cause and source line.
const PANEL_HEAD_PX = 200;

export class Explorer {
  #panel = h('div.stall-body');
  #panelTitle = h('h2');
  #stallButtons;
  #aside;
  #report;
  #timeline;
  #timelineView;
  #stacks;
  #loopChoice;
  #requests;
  #tid = -1;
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
      this.#showStall(undefined);
      amendView({ loop: this.#tid, stall: null, delay: null });
    });
    this.#timelineView = new TimelineView(
      report,
      timeline,
      {
        onRange: () => this.#rangeChanged(),
        onClick: (stall) => this.#choose(stall),
        onStep: (stall) => this.#step(stall),
      },
      loops.length > 1 && this.#loopChoice,
    );
    this.#stacks = new Stacks(timeline);
    this.#stallButtons = h(
      'div.buttons',
      button(() => this.#timelineView.stepStall(-1), 'Previous'),
      button(() => this.#timelineView.stepStall(1), 'Next'),
      button(() => this.#zoomToStall(), 'Zoom to it'),
      button(() => this.#jumpToStacks(), 'Flame graph'),
      button(() => this.#step(undefined), 'Close'),
    );
    this.#aside = h('aside.panel.stall', this.#panelTitle, this.#stallButtons, this.#panel);
    this.#aside.ariaLive = 'polite';
    this.element = h('div.explorer', this.#timelineView.element, this.#aside, this.#stacks.element);
    addDestination('stall', () => this.#aside);
    addDestination('delay', () => this.#timelineView.element);
    followView((view) => this.#showView(view));
  }

  /** @param {View} view */
  #showView({ stall: stallId, delay, loop, zoom = '' }) {
    const { stalls, wakeDelays, blockingPatterns } = this.#report;
    const stall = stalls.find(({ id }) => `${id}` === stallId);
    const delayed = wakeDelays.find(({ startMs }) => Math.abs(this.#timelineView.wallMs(startMs) - Number(delay)) < 2);
    const [from, to] = zoom.split('-').map(Number);
    const range = from < to ? { from, to } : this.#timelineView.whole;
    this.#showLoop(stall?.tid ?? delayed?.tid ?? (Number(loop) || blockingPatterns[0]?.tid));
    if (range.from !== this.#timelineView.range.from || range.to !== this.#timelineView.range.to) this.#timelineView.setRange(range);
    this.#showStall(stall);
    if (stallId && !stall) this.#panel.prepend(h('p.warn', `Stall ${stallId} is not in this report.`));
  }

  /** @param {number | undefined} tid the first loop is shown if there is no such one */
  #showLoop(tid) {
    const { loops } = this.#timeline;
    const loop = loops.find((known) => known.tid === tid) ?? loops[0];
    if (loop.tid === this.#tid) return;
    this.#tid = loop.tid;
    this.#slices = slicesOf(this.#timeline, loop);
    this.#loopChoice.selectedIndex = loops.indexOf(loop);
    this.#timelineView.showLoop(loop, this.#slices);
  }

  /** From another part of the page. @param {Stall} stall */
  jumpToStall(stall) {
    stepToView(this.#viewOf(stall));
    this.#showStall(stall);
    jumpTo(this.#aside);
  }

  /** In a narrow window the panel is below the timeline. @param {Stall} stall */
  #choose(stall) {
    if (stall !== this.#stall) stepToView(this.#viewOf(stall));
    this.#showStall(stall);
    if (!isInSight(this.#aside, PANEL_HEAD_PX)) jumpTo(this.#aside);
  }

  /** @param {Stall | undefined} stall */
  #step(stall) {
    this.#showStall(stall);
    amendView(this.#viewOf(stall));
  }

  /** @param {Stall | undefined} stall */
  #viewOf(stall) {
    return { delay: null, loop: this.#timeline.loops.length > 1 && (stall?.tid ?? this.#tid), stall: stall?.id };
  }

  #jumpToStacks() {
    stepToView({});
    jumpTo(this.#stacks.element);
  }

  /** @param {Stall | undefined} stall with none, the whole range is shown */
  #showStall(stall) {
    // What has the focus in there is about to go.
    const hadFocus =
      this.#panel.matches(':focus-within') || this.#stallButtons.matches(':focus-within');
    if (stall && stall.tid !== this.#tid) this.#showLoop(stall.tid);
    this.#stall = stall;
    this.#timelineView.markStall(stall);
    this.#stallButtons.hidden = !stall;
    if (stall) this.#describeStall(stall);
    else this.#describeRange();
    if (hadFocus && (!stall || !this.#stallButtons.matches(':focus-within'))) focusOn(this.#aside);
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
    fill(this.#panel, ...stallDetails(stall, this.#timelineView.timeOfDay(stall.startMs), requests));
    this.#stacks.show(stall.tid === this.#tid ? slices : [], `of stall ${stall.id}${thinned}`);
  }

  #describeRange() {
    const { range } = this.#timelineView;
    const stalls = this.#report.stalls.filter(
      ({ tid, startMs, durationMs }) =>
        tid === this.#tid && startMs < range.to && startMs + durationMs > range.from,
    );
    const scope = `of ${this.#timelineView.timeOfDay(range.from)} to ${this.#timelineView.timeOfDay(range.to)}`;
    fill(this.#panelTitle, 'Worst stalls');
    fill(this.#panel, ...stallList(this.#report, stalls, (stall) => this.#choose(stall)));
    this.#stacks.show(slicesWithin(this.#slices, range), scope);
  }

  #rangeChanged() {
    clearTimeout(this.#pending);
    this.#pending = setTimeout(() => this.#settleRange(), SETTLE_MS);
  }

  #settleRange() {
    const { range, whole } = this.#timelineView;
    const isWhole = range.to - range.from > whole.to - whole.from - ROUNDING_MS;
    if (!this.#stall) this.#describeRange();
    amendView({ zoom: !isWhole && `${range.from.toFixed(3)}-${range.to.toFixed(3)}` });
  }

  #zoomToStall() {
    if (!this.#stall) return;
    const { startMs, durationMs } = this.#stall;
    this.#timelineView.setRange({ from: startMs - durationMs, to: startMs + 2 * durationMs });
    if (!isInSight(this.#timelineView.element, PANEL_HEAD_PX)) jumpTo(this.#timelineView.element);
  }
}
