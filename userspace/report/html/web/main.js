// Unpacks the page's data, and puts the page in the place of the plain text.

import { contents, listContents } from './contents.js';
import { h } from './dom.js';
import * as format from './format.js';
import { describeSurvey, heapComparisonView, surveyViews } from './heap.js';
import { describeRun, sectionsOf } from './sections.js';
import { themeButton } from './theme.js';
import { arrive } from './view.js';

/** @import { HeapData } from './heap.js' */
/** @typedef {import('./types.js').PageData & HeapData} PageData */

/**
 * The page finds a loop by its ids, which the processes of a service may share.
 * @param {string} _key
 * @param {{ pid: number, tid?: number, pidReuse?: number } | null} value
 */
function makeIdsUnique(_key, value) {
  if (value?.pidReuse) {
    value.pid += value.pidReuse * format.ID_CNT;
    if (value.tid) value.tid += value.pidReuse * format.ID_CNT;
  }
  return value;
}

/** @returns {Promise<PageData>} */
async function unpack() {
  const text = atob(document.getElementById('data')?.textContent ?? '');
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const json = await new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip')),
  ).text();
  return JSON.parse(json, json.includes('"pidReuse"') ? makeIdsUnique : undefined);
}

/** @param {PageData} data */
function show(data) {
  const { version, report, heaps, heapComparison } = data;
  const run = (report && describeRun(report)) ?? (heaps && describeSurvey(heaps)) ?? ['comparison'];
  const banner = h('header.banner', h('b', 'loopscope'), h('span', run.join(' · ')), themeButton());
  document.title = format.visible(`loopscope: ${run.slice(0, 2).join(', ')}`);
  document.body.replaceChildren(
    banner,
    h('main', contents, ...sectionsOf(data), ...surveyViews(data), heapComparison && heapComparisonView(heapComparison)),
    h(
      'footer',
      `loopscope ${version}. Drawn with uPlot and d3-flame-graph; their licences are in this file.`,
    ),
  );
  listContents();
  arrive();
}

document.body.classList.add('loading');
unpack()
  .then(show)
  .finally(() => document.body.classList.remove('loading'));
