// Each finding once, with all the instances that have it.

import { button, h, withAttributes } from '../../report/html/web/dom.js';
import { asOneTabStop, focusOn } from '../../report/html/web/focus.js';
import * as format from '../../report/html/web/format.js';
import { advice, prose } from '../../report/html/web/prose.js';
import { causeLabel, culpritBlock } from '../../report/html/web/stall.js';
import { table } from '../../report/html/web/table.js';
import { findingKey } from '../../report/html/web/verdict.js';
import { addDestination, amendView, currentView } from '../../report/html/web/view.js';
import { update, withKey } from './refresh.js';
import { servicesOf } from './summaries.js';
import { link } from './widgets.js';

/** @import { KeyedFinding, Recording, Scope } from './served.js' */
/** @typedef {{ recording: Recording, finding: KeyedFinding, count: number, totalMs: number, worstMs: number }} Instance */
/** @typedef {{ worst: KeyedFinding, instances: Instance[], count: number, totalMs: number }} Group */

const SHOWN_AT_FIRST = 6;

const openKeys = () => currentView().open?.split('.') ?? [];

/** A finding that is no stall has no length. @param {KeyedFinding} finding */
const sizeOf = ({ worstMs, count }) => worstMs || count;

/**
 * Those of routes and other severe ones that are no stall first, and those of workers last.
 * Among equals, by the time lost.
 * @param {Recording[]} recordings
 */
function groupFindings(recordings) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const recording of recordings) {
    for (const finding of recording.summary?.findings ?? []) {
      const group = groups.get(finding.key) ?? {
        worst: finding,
        instances: [],
        count: 0,
        totalMs: 0,
      };
      groups.set(finding.key, group);
      if (group.instances[0]?.recording !== recording) {
        group.instances.unshift({ recording, finding, count: 0, totalMs: 0, worstMs: 0 });
      }
      const [instance] = group.instances;
      for (const sum of [group, instance]) {
        sum.count += finding.count;
        sum.totalMs += finding.totalMs;
      }
      instance.worstMs = Math.max(instance.worstMs, finding.worstMs);
      if (sizeOf(finding) > sizeOf(group.worst)) group.worst = finding;
    }
  }
  /** @param {Group} group */
  const rank = ({ worst }) =>
    worst.route || (!worst.worstMs && worst.severity === 'high') ? -1 : Number(worst.role === 'worker');
  return [...groups.values()].sort(
    (a, b) => rank(a) - rank(b) || b.totalMs - a.totalMs || b.count - a.count,
  );
}

/** @param {{ count: number, totalMs: number }} sum @param {number} worstMs */
const sizeCells = ({ count, totalMs }, worstMs) =>
  [format.count(count), ...[totalMs, worstMs].map((ms) => (ms ? format.duration(ms) : '–'))].map(
    (text) => h('td.number', text),
  );

/**
 * @param {Group} group
 * @param {Scope} scope
 */
function details({ worst, instances }, scope) {
  const rows = [...instances]
    .sort((a, b) => b.totalMs - a.totalMs)
    .map((instance) => {
      const { name, host } = instance.recording;
      const opener = link('report', { recording: name, ...scope, finding: findingKey(instance.finding) }, name);
      opener.dataset.key = `${worst.key} ${name}`;
      return h('tr', h('td.name', opener), h('td', host), ...sizeCells(instance, instance.worstMs));
    });
  const body = h(
    'div.instances',
    h(
      'div.finding',
      culpritBlock(worst.culprit),
      h('p', h('b', 'Where it was worst '), ...prose(worst.message)),
      advice(worst.suggestion),
    ),
    asOneTabStop(table('table.listing', ['Recording', 'Host', '#Times', '#Total', '#Worst'], rows)),
  );
  return h('tr.details', withAttributes(h('td', body), { colspan: '7' }));
}

export class RecurringFindings {
  element = h('section.panel.recurring');
  #redraw;

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.#redraw = redraw;
    addDestination('open', () => withKey(this.element, openKeys().at(-1) ?? '') ?? undefined);
  }

  /** @param {string} key */
  #toggle(key) {
    const keys = openKeys();
    amendView({ open: (keys.includes(key) ? keys.filter((one) => one !== key) : [...keys, key]).join('.') });
    this.#redraw();
  }

  #showAll() {
    amendView({ allFindings: 1 });
    this.#redraw();
    focusOn(/** @type {HTMLElement} */ (this.element.querySelectorAll('.group button')[SHOWN_AT_FIRST]));
  }

  /**
   * @param {Group} group
   * @param {Recording[]} recordings
   */
  #row(group, recordings) {
    const { key, type, culprit, service, role, worstMs, method = null, route } = group.worst;
    const peerCount = recordings.filter((one) => service && servicesOf(one).includes(service)).length;
    const hostCount = new Set(group.instances.map(({ recording }) => recording.host)).size;
    const toggle = button(() => this.#toggle(key), causeLabel(type));
    const ofPeers = format.counted(Math.max(peerCount, group.instances.length), 'recording');
    return h(
      'tr.group',
      h(
        'td',
        withAttributes(toggle, { 'aria-expanded': `${openKeys().includes(key)}`, 'data-key': key }),
      ),
      h(
        'td.name',
        route && h('b', `${format.requestName(method, route)} `),
        culprit && h('b', `${culprit.functionName} `),
        culprit?.url && h('code.faint', format.shortLocation(culprit), ' '),
        role === 'worker' && h('span.tag', 'worker'),
      ),
      h('td', service ?? h('span.faint', 'unknown; choose a service')),
      h(
        'td',
        `${format.count(group.instances.length)} of ${ofPeers}, on ${format.counted(hostCount, 'host')}`,
      ),
      ...sizeCells(group, worstMs),
    );
  }

  /**
   * @param {Recording[]} recordings
   * @param {Scope} scope
   */
  show(recordings, scope) {
    const groups = groupFindings(recordings);
    const opened = openKeys();
    // One that is open stays, also when others overtake it.
    const shown = groups.filter(({ worst }, i) => i < SHOWN_AT_FIRST || currentView().allFindings || opened.includes(worst.key));
    const rows = shown.flatMap((group) => [
      this.#row(group, recordings),
      opened.includes(group.worst.key) && details(group, scope),
    ]);
    const titles = ['Cause', 'Where', 'Service', 'Seen in', '#Times', '#Total', '#Worst'];
    this.element.hidden = !groups.length;
    update(
      this.element,
      h(
        'header',
        h('h2', 'Findings across instances', h('span.faint', 'failed requests first, then by the time lost')),
        shown.length < groups.length && button(() => this.#showAll(), `Show all ${format.count(groups.length)}`),
      ),
      table('table.listing', titles, rows),
    );
  }
}
