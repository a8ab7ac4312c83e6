// The first page: which instances are blocked, and by what. Its address holds all that is chosen.

import { button, figureList, fill, h, withAttributes } from '../../report/html/web/dom.js';
import { focusOn } from '../../report/html/web/focus.js';
import * as format from '../../report/html/web/format.js';
import { caveats } from '../../report/html/web/prose.js';
import { stateLabel } from '../../report/html/web/verdict.js';
import { arrive, currentView, followView, stepToView } from '../../report/html/web/view.js';
import { address, followListing, isSettled } from './api.js';
import { Filters } from './filters.js';
import { RecordingTable } from './recording_table.js';
import { RecurringFindings } from './recurring.js';
import { update, whenHandsOff, withKey } from './refresh.js';
import { scopeOf, scopeOfSide, sideQuery } from './scope.js';
import { extentOf } from './strip.js';
import { fitsState, isDamaged, servicesOf } from './summaries.js';
import { failure } from './widgets.js';

/** @import { Query } from './api.js' */
/** @import { Listing, Recording } from './served.js' */

/**
 * @param {Recording} a
 * @param {Recording} b
 */
const shareShards = (a, b) =>
  Boolean(a.id) && a.id === b.id && a.firstShard <= b.lastShard && b.firstShard <= a.lastShard;

/**
 * Those of which a sounder or fuller one holds everything.
 * @param {Recording[]} recordings
 */
function copiesAmong(recordings) {
  /** @param {Recording} recording */
  const flaws = (recording) => Number(isDamaged(recording));
  const ranked = recordings
    .filter(({ id }) => id)
    .sort((a, b) => flaws(a) - flaws(b) || b.bytes - a.bytes);
  /** @type {Recording[]} */
  const originals = [];
  /** @type {Set<Recording>} */
  const copies = new Set();
  for (const one of ranked) {
    const isCopy = originals.some(
      (other) =>
        shareShards(one, other) &&
        other.firstShard <= one.firstShard &&
        extentOf(other).to >= extentOf(one).to,
    );
    if (isCopy) copies.add(one);
    else originals.push(one);
  }
  return copies;
}

/**
 * The worst of the recordings' states. One that is left out, or gives no report, counts as unsure.
 * @param {Listing} listing
 * @param {Recording[]} recordings those that are shown
 */
function verdictOf(listing, recordings) {
  const { states, omitted, nameless, cut } = listing;
  const all = format.counted(recordings.length, 'recording');
  const found = recordings.map(({ summary }) => summary?.state);
  const troubles = states.slice(0, states.indexOf('unsure'));
  const worst = troubles.find((state) => found.includes(state));
  if (worst) {
    const count = found.filter((state) => state && troubles.includes(state)).length;
    const label = stateLabel(worst);
    const worstCount = found.filter((state) => state === worst).length;
    const share = worstCount < count && `; ${format.count(worstCount)} ${worst}`;
    return [label, `${format.count(count)} of ${all} had findings`, share];
  }
  if (!isSettled(listing)) return [`Reading ${all}…`];
  if (!recordings.length) return [listing.total ? 'No recording matches' : 'No recording yet'];
  if (!omitted && !nameless && !cut && found.every((state) => state === 'healthy')) {
    return [stateLabel('healthy'), `No stall in ${all}`];
  }
  return [stateLabel('unsure'), `No stall is in what could be read of ${all}`];
}

/**
 * @param {Listing} listing
 * @param {Recording[]} recordings
 */
function headline(listing, recordings) {
  /** @param {string | undefined} state */
  const countOf = (state) => recordings.filter(({ summary }) => summary?.state === state).length;
  const figures = Object.entries({
    'being read': countOf(undefined) + listing.unread,
    'partly seen': recordings.filter(({ summary }) => summary?.blindMs).length,
    damaged: recordings.filter(isDamaged).length,
    unreadable: countOf('unreadable'),
    services: new Set(recordings.flatMap(servicesOf)).size,
    hosts: new Set(recordings.map(({ host }) => host).filter(Boolean)).size,
  }).map(([name, count]) => [name, count > 0 && format.count(count)]);
  return h('div.headline', h('h1', ...verdictOf(listing, recordings)), figureList(Object.fromEntries(figures)));
}

/**
 * @param {Listing} listing
 * @param {Recording[]} recordings
 * @param {number} copyCount
 */
function listingCaveats({ omitted, nameless, partial, cut, total }, recordings, copyCount) {
  const crowdedCount = recordings.filter(({ summary }) => summary?.findingsOmitted).length;
  const thinnedCount = recordings.filter(({ summary }) => summary?.marksOmitted).length;
  const overlapCount = recordings.filter((one) =>
    recordings.some((other) => other !== one && shareShards(one, other)),
  ).length;
  return caveats([
    !total &&
      !partial &&
      'Put the folders that `loopscope record` or `loopscope agent` wrote under the served one. They show up here by themselves.',
    partial && 'The folder is still being looked through.',
    cut &&
      'The folder holds more recordings, or deeper ones, than are looked at. Serve a part of it.',
    omitted &&
      `${format.counted(omitted, 'earlier recording')} left out. Choose a service, a host or a time.`,
    nameless &&
      `${format.counted(nameless, 'recording')} left out whose service or host cannot be read.`,
    copyCount &&
      `${format.counted(copyCount, 'folder')} not counted, for another holds the same recording. See “copy” in the list.`,
    overlapCount &&
      `${format.counted(overlapCount, 'folder')} hold overlapping parts of one recording, so some stalls count twice. Merge them.`,
    thinnedCount &&
      `The marks of ${format.counted(thinnedCount, 'recording')} leave out the shorter stalls. Choose a shorter time.`,
    crowdedCount &&
      `Only the worst findings of ${format.counted(crowdedCount, 'recording')} are counted. Their reports have the rest.`,
  ]);
}

export class Overview {
  #headline = h('div');
  #notices = h('div.stack');
  #baseline = h('div.stack.pinned');
  #filters = new Filters((change) => this.#change(change));
  #findings = new RecurringFindings(() => this.#draw());
  #table = new RecordingTable(() => this.#draw(), {
    onRange: (range) => this.#change(range),
    onCompare: (name) => this.#compare(name),
  });
  /** @type {Listing | undefined} */
  #listing;
  #hasArrived = false;
  #stopFollowing = () => {};

  constructor() {
    this.element = h(
      'main.overview',
      this.#headline,
      this.#filters.element,
      this.#notices,
      this.#findings.element,
      this.#table.element,
      this.#baseline,
    );
    this.#hideLists();
    followView(() => this.#follow());
  }

  #hideLists() {
    fill(this.#headline);
    this.#findings.element.hidden = this.#table.element.hidden = true;
  }

  /** @param {Query} change */
  #change(change) {
    stepToView(change);
    this.#follow();
  }

  #follow() {
    const query = currentView();
    const { service, host, from, to } = query;
    this.#filters.showQuery(query);
    this.element.ariaBusy = 'true';
    this.#listing = undefined;
    this.#stopFollowing();
    this.#stopFollowing = followListing(
      { service, host, from, to },
      (listing) => {
        this.#listing = listing;
        this.#filters.showChoices(listing, query);
        whenHandsOff(this.#draw);
      },
      (error) => {
        update(this.#notices, failure(error));
        if (!this.#listing) this.#hideLists();
      },
    );
  }

  /**
   * The first to be chosen is the baseline. Each keeps the time and service of when it was chosen.
   * @param {string} name
   */
  #compare(name) {
    const query = currentView();
    const baseline = sideQuery('before', query.before, scopeOfSide('before', query));
    const side = sideQuery(query.before ? 'after' : 'before', name, scopeOf(query));
    if (query.before) location.assign(address('compare', { ...baseline, ...side }));
    else this.#change(side);
  }

  /** @param {string} name */
  #baselineNotice(name) {
    const cancel = () => {
      focusOn(withKey(this.element, `compare ${name}`) ?? this.#table.element);
      this.#change(sideQuery('before', undefined, {}));
    };
    return h(
      'div.panel.controls.baseline',
      h(
        'span',
        'Comparing ',
        h('b', name),
        ' with… Choose the later one, also under another filter or time.',
      ),
      withAttributes(button(cancel, 'Cancel'), { 'data-key': `cancel ${name}` }),
    );
  }

  #draw = () => {
    if (!this.#listing) return;
    const query = currentView();
    const scope = scopeOf(query);
    const present = this.#listing.recordings.filter(({ summary }) => summary?.state !== 'absent');
    const recordings = present.filter((one) => !query.state || fitsState(one, query.state));
    const copies = copiesAmong(recordings);
    const originals = recordings.filter((one) => !copies.has(one));
    update(this.#headline, headline(this.#listing, originals));
    update(this.#notices, listingCaveats(this.#listing, originals, copies.size));
    this.#findings.show(originals, scope);
    this.#table.show(recordings, scope, copies);
    update(this.#baseline, query.before && this.#baselineNotice(query.before));
    this.element.ariaBusy = `${!isSettled(this.#listing)}`;
    if (!this.#hasArrived) arrive();
    this.#hasArrived = true;
  };
}
