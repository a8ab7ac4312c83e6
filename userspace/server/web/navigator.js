// The top of a report: the whole recording, from which another range can be chosen.

import { button, h } from '../../report/html/web/dom.js';
import * as format from '../../report/html/web/format.js';
import { address, followListing } from './api.js';
import { RangeFields } from './range_fields.js';
import { update, whenHandsOff } from './refresh.js';
import { sideQuery } from './scope.js';
import { Axis, extentOf, extentOfAll } from './strip.js';
import { servicesOf, stateTag } from './summaries.js';
import { link } from './widgets.js';

/** @import { Report } from '../../report/html/web/types.js' */
/** @import { Recording, Scope, WallRange } from './served.js' */

// A summary and a report of the same shards may end this far apart.
const SLACK_MS = 100;

/** @param {Report} report */
const endOf = ({ window }) => Date.parse(window.wallStart) + window.durationMs;

/**
 * The recording as it was when the report was read.
 * @param {Recording} recording
 * @param {number} toMs
 * @returns {Recording}
 */
function upTo({ summary, ...label }, toMs) {
  const marks = summary?.marks?.filter(([startMs]) => startMs < toMs);
  return { ...label, endMs: toMs, summary: summary && { ...summary, toMs, marks } };
}

export class RecordingNavigator {
  #title = h('h2');
  #strips = h('div.whole');
  #news = h('div.news');
  #fields = new RangeFields((range) => this.#open(range));
  #name;
  #scope;
  #wasUnfinished = false;
  /** @type {Recording | undefined} */
  #recording;
  /** What the strip shows once the recording has outgrown the report. @type {Recording | undefined} */
  #frozen;
  /** @type {Report | undefined} */
  #report;

  /**
   * @param {string} name
   * @param {Scope} scope
   */
  constructor(name, scope) {
    const { service, ...range } = scope;
    this.#name = name;
    this.#scope = scope;
    this.#news.role = 'status';
    this.element = h(
      'section.panel.navigator',
      h(
        'header',
        this.#title,
        this.#fields.element,
        button(() => this.#open({}), 'Whole recording'),
        service && link('report', { recording: name, ...range }, 'All its services'),
        button(() => location.assign(address('.', sideQuery('before', name, scope))), 'Compare with…'),
      ),
      this.#strips,
      this.#news,
    );
    this.#fields.show(range);
    followListing(
      { recording: name, service },
      ({ recordings: [recording] }) => {
        this.#recording = recording;
        this.#wasUnfinished ||= recording?.ended === false;
        whenHandsOff(this.#draw);
      },
      () => {},
    );
  }

  /** @param {Report} report the one below */
  showReport(report) {
    this.#report = report;
    whenHandsOff(this.#draw);
  }

  /** @param {WallRange} range */
  #open(range) {
    location.assign(address('report', { recording: this.#name, service: this.#scope.service, ...range }));
  }

  /** How much of the chosen range has been recorded since the report was read. @param {Recording} recording */
  #addedMs({ summary }) {
    if (!this.#report || !this.#wasUnfinished) return 0;
    const addedMs = Math.min(summary?.toMs ?? 0, this.#scope.to ?? Infinity) - endOf(this.#report);
    return addedMs > SLACK_MS ? addedMs : 0;
  }

  /** The state is that of the report below, and of no other time. @param {Recording} recording */
  #stateTag(recording) {
    if (!this.#report) return null;
    const { state, headline, quality } = this.#report;
    const summary = { state, headline, blindMs: quality.blindMs, damaged: quality.recordingGap === 'damaged' };
    return stateTag({ ...recording, summary });
  }

  #draw = () => {
    const latest = this.#recording;
    if (!latest) return;
    const addedMs = this.#addedMs(latest);
    if (addedMs && this.#report) this.#frozen ??= upTo(latest, endOf(this.#report));
    const recording = this.#frozen ?? latest;
    const who = [
      ...servicesOf(recording).flatMap((service) => [link('.', { service }, service), ' ']),
      recording.host && 'on ',
      recording.host && link('.', { host: recording.host }, recording.host),
    ];
    update(this.#title, ...who, h('span.faint', this.#name, ' ', this.#stateTag(recording)));
    update(this.#strips, ...this.#stripsOf(recording));
    update(this.#news, ...(addedMs ? this.#newsOf(latest, addedMs) : []));
  };

  /** @param {Recording} recording */
  #stripsOf(recording) {
    const { service, from, to } = this.#scope;
    const axis = new Axis(extentOfAll([recording], {}), (range) => this.#open(range));
    const strip = axis.strip(recording, service);
    const extent = extentOf(recording);
    const chosen = { from: from ?? extent.from, to: to ?? extent.to };
    if (from || to) strip.append(axis.place(h('div.band'), chosen));
    if (!this.#fields.element.matches(':focus-within')) this.#fields.show(chosen);
    return [strip, axis.ruler()];
  }

  /**
   * The report is not replaced under the reader. A reload keeps the view, which the address holds.
   * @param {Recording} recording
   * @param {number} addedMs
   */
  #newsOf({ summary }, addedMs) {
    const fromMs = this.#report ? endOf(this.#report) : 0;
    const hasStalled = summary?.marks?.some(([startMs, , , id]) => id && startMs >= fromMs && startMs < fromMs + addedMs);
    const text = `Another ${format.duration(addedMs)} has been recorded since this report was read${hasStalled ? ', with new stalls' : ''}.`;
    return [h(hasStalled ? 'span.warn' : 'span.faint', text), button(() => location.reload(), 'Update')];
  }
}
