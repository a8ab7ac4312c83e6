// A range of one recording, or a comparison of two, shown by the report's own components.

import { button, fill, h } from '../../report/html/web/dom.js';
import * as format from '../../report/html/web/format.js';
import { describeRun, sectionsOf } from '../../report/html/web/sections.js';
import { address, ask, followListing } from './api.js';
import { scopeOf, scopeOfSide, sideQuery } from './scope.js';
import { Axis, extentOf, extentOfAll } from './strip.js';
import { servicesOf, stateTag } from './summaries.js';
import { RangeFields } from './range_fields.js';
import { awaited, link, moments } from './widgets.js';

/** @import { PageData } from '../../report/html/web/types.js' */
/** @import { Recording, Scope, WallRange } from './served.js' */

const LONG_RANGE_NOTE =
  'This range is too long for a timeline and flame graphs. Drag over a shorter one above, or click a stall there.';

/**
 * The whole recording, from which another range can be chosen.
 * @param {string} name
 * @param {Scope} scope
 */
function wholeRecording(name, { service, ...range }) {
  /** @param {WallRange} next */
  const open = (next) => location.assign(address('report', { recording: name, service, ...next }));
  const fields = new RangeFields(open);
  const title = h('h2', name);
  const strips = h('div.whole');
  const baseline = sideQuery('before', name, { service, ...range });
  /** @param {Recording} recording */
  const show = (recording) => {
    const { host } = recording;
    const axis = new Axis(extentOfAll([recording], {}), open);
    const strip = axis.strip(recording, service);
    const { from, to } = extentOf(recording);
    const chosen = { from: range.from ?? from, to: range.to ?? to };
    if (range.from || range.to) strip.append(axis.place(h('div.band'), chosen));
    if (!fields.element.matches(':focus-within')) fields.show(chosen);
    const who = [
      ...servicesOf(recording).flatMap((one) => [link('.', { service: one }, one), ' ']),
      host && 'on ',
      host && link('.', { host }, host),
    ];
    fill(title, ...who, h('span.faint', name, ' ', stateTag(recording)));
    fill(strips, strip, axis.ruler());
  };
  fields.show(range);
  followListing(
    { recording: name, service },
    ({ recordings: [one] }) => one && show(one),
    () => {},
  );
  return h(
    'section.panel.navigator',
    h(
      'header',
      title,
      fields.element,
      button(() => open({}), 'Whole recording'),
      service && link('report', { recording: name, ...range }, 'All its services'),
      button(() => location.assign(address('.', baseline)), 'Compare with…'),
    ),
    strips,
  );
}

/** @param {Record<string, string>} query */
export function reportPage(query) {
  const { recording, from, to, service, stall } = query;
  document.title = format.visible(`loopscope: ${recording}`);
  /** @param {PageData} data */
  const show = (data) => [
    data.report && h('p.faint.run', describeRun(data.report).join(' · ')),
    ...sectionsOf(data, Number(stall)),
    !data.timeline && h('p.panel.faint', LONG_RANGE_NOTE),
  ];
  return h(
    'main',
    recording && wholeRecording(recording, scopeOf(query)),
    awaited(ask('report', { recording, from, to, service }).then(show)),
  );
}

/**
 * @param {string} title
 * @param {string} recording
 * @param {Scope} scope
 */
function side(title, recording, { service, ...range }) {
  const times = Object.entries(range).map(([end, ms]) => ms && ` ${end} ${moments.format(ms)}`);
  return h(
    'span',
    h('span.faint', `${title} `),
    link('report', { recording, service, ...range }, recording),
    service && `, only ${service}`,
    times.filter(Boolean).join(''),
  );
}

/** @param {Record<string, string>} query */
export function comparisonPage(query) {
  const { before, after } = query;
  const [earlier, later] = [scopeOfSide('before', query), scopeOfSide('after', query)];
  const swapped = { ...sideQuery('before', after, later), ...sideQuery('after', before, earlier) };
  document.title = 'loopscope: comparison';
  return h(
    'main',
    h(
      'div.panel.controls.sides',
      side('Before', before, earlier),
      side('After', after, later),
      button(() => location.assign(address('compare', swapped)), 'Swap'),
    ),
    awaited(ask('comparison', query).then((data) => sectionsOf(data))),
  );
}
