// A range of one recording, or a comparison of two, shown by the report's own components.

import { contents } from '../../report/html/web/contents.js';
import { button, h } from '../../report/html/web/dom.js';
import * as format from '../../report/html/web/format.js';
import { describeRun, sectionsOf } from '../../report/html/web/sections.js';
import { address, ask } from './api.js';
import { RecordingNavigator } from './navigator.js';
import { scopeOf, scopeOfSide, sideQuery } from './scope.js';
import { awaited, link } from './widgets.js';

/** @import { PageData } from '../../report/html/web/types.js' */
/** @import { Scope } from './served.js' */

const LONG_RANGE_NOTE =
  'This range is too long for a timeline and flame graphs. Drag over a shorter one above, or click a stall there.';

/** @param {Record<string, string>} query */
export function reportPage(query) {
  const { recording, from, to, service } = query;
  const navigator = recording ? new RecordingNavigator(recording, scopeOf(query)) : undefined;
  document.title = format.visible(`loopscope: ${recording}`);
  /** @param {PageData} data */
  const show = (data) => {
    if (data.report) navigator?.showReport(data.report);
    return [
      data.report && h('p.faint.run', describeRun(data.report).join(' · ')),
      ...sectionsOf(data),
      !data.timeline && h('p.panel.faint', LONG_RANGE_NOTE),
    ];
  };
  return h('main', contents, navigator?.element, awaited(ask('report', { recording, from, to, service }).then(show)));
}

/**
 * @param {string} title
 * @param {string} recording
 * @param {Scope} scope
 */
function side(title, recording, { service, ...range }) {
  const times = Object.entries(range).map(([end, ms]) => ms && ` ${end} ${format.moment(ms)}`);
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
