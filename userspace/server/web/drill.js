// A range of one recording, or a comparison of two, shown by the report's own components.
/* global document, location */
'use strict';

const { button, fill, h } = require('../../report/web/dom');
const format = require('../../report/web/format');
const { describeRun, sectionsOf } = require('../../report/web/sections');
const { address, ask, followListing } = require('./api');
const { stateTag } = require('./recording_table');
const { Axis, extentOf, extentOfAll } = require('./strip');
const { RangeFields, rangeOf } = require('./wall_range');
const { awaited, link, moments } = require('./widgets');

/** @import { PageData } from '../../report/web/types' */
/** @import { Recording, WallRange } from './served' */

const LONG_RANGE_NOTE =
  'This range is too long for a timeline and flame graphs. Drag over a shorter one above, or click a stall there.';

/**
 * The whole recording, from which another range can be chosen.
 * @param {string} name
 * @param {WallRange} range
 */
function wholeRecording(name, range) {
  /** @param {WallRange} next */
  const open = (next) => location.assign(address('report', { recording: name, ...next }));
  const fields = new RangeFields(open);
  const title = h('h2', name);
  const strips = h('div.whole');
  const baseline = { before: name, beforeFrom: range.from, beforeTo: range.to };
  /** @param {Recording} recording */
  const show = (recording) => {
    const { services, host } = recording;
    const axis = new Axis(extentOfAll([recording], {}), open);
    const strip = axis.strip(recording);
    const { from, to } = extentOf(recording);
    const chosen = { from: range.from ?? from, to: range.to ?? to };
    if (range.from || range.to) strip.append(axis.place(h('div.band'), chosen));
    if (!fields.element.matches(':focus-within')) fields.show(chosen);
    const who = [
      ...services.flatMap((service) => [link('.', { service }, service), ' ']),
      host && 'on ',
      host && link('.', { host }, host),
    ];
    fill(title, ...who, h('span.faint', name, ' ', stateTag(recording)));
    fill(strips, strip, axis.ruler());
  };
  fields.show(range);
  followListing(
    { recording: name },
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
      button(() => location.assign(address('.', baseline)), 'Compare with…'),
    ),
    strips,
  );
}

/** @param {Record<string, string>} query */
function reportPage(query) {
  const { recording, from, to, stall } = query;
  document.title = format.visible(`loopscope: ${recording}`);
  /** @param {PageData} data */
  const show = (data) => [
    data.report && h('p.faint.run', describeRun(data.report).join(' · ')),
    ...sectionsOf(data, Number(stall)),
    !data.timeline && h('p.panel.faint', LONG_RANGE_NOTE),
  ];
  return h(
    'main',
    recording && wholeRecording(recording, rangeOf(query)),
    awaited(ask('report', { recording, from, to }).then(show)),
  );
}

/**
 * @param {string} title
 * @param {string} recording
 * @param {WallRange} range
 */
function side(title, recording, range) {
  const times = Object.entries(range).map(([end, ms]) => ms && ` ${end} ${moments.format(ms)}`);
  return h(
    'span',
    h('span.faint', `${title} `),
    link('report', { recording, ...range }, recording),
    times.filter(Boolean).join(''),
  );
}

/** @param {Record<string, string>} query */
function comparisonPage(query) {
  const { before, beforeFrom, beforeTo, after, afterFrom, afterTo } = query;
  const swapped = {
    ...{ before: after, beforeFrom: afterFrom, beforeTo: afterTo },
    ...{ after: before, afterFrom: beforeFrom, afterTo: beforeTo },
  };
  document.title = 'loopscope: comparison';
  return h(
    'main',
    h(
      'div.panel.controls.sides',
      side('Before', before, rangeOf({ from: beforeFrom, to: beforeTo })),
      side('After', after, rangeOf({ from: afterFrom, to: afterTo })),
      button(() => location.assign(address('compare', swapped)), 'Swap'),
    ),
    awaited(ask('comparison', query).then((data) => sectionsOf(data))),
  );
}

module.exports = { comparisonPage, reportPage };
