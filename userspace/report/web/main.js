// Unpacks the page's data, and puts the page in the place of the plain text.
/* global document */
'use strict';

const { comparisonView } = require('./comparison');
const { h } = require('./dom');
const { Explorer } = require('./explorer');
const format = require('./format');
const { themeButton } = require('./theme');
const { verdict } = require('./verdict');

/** @import { PageData, Report, Stall, Timeline } from './types' */

/** @returns {Promise<PageData>} */
function unpack() {
  const text = atob(document.getElementById('data')?.textContent ?? '');
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip')),
  ).json();
}

/** @param {Report} report */
function describeRun({ targets, engine, window }) {
  const [first] = targets;
  const start = new Date(window.wallStart).toLocaleString('en-GB', {
    dateStyle: 'medium',
    timeStyle: 'long',
  });
  const who =
    targets.length === 1
      ? [first.title, `pid ${first.pid}`, first.nodeVersion && `Node.js ${first.nodeVersion}`]
      : [`${targets.length} processes`];
  return [...who, `${format.duration(window.durationMs)} from ${start}`, engine].filter(Boolean);
}

/**
 * @param {Report} report
 * @param {Timeline | undefined} timeline
 */
function reportViews(report, timeline) {
  const explorer = timeline?.loops.length ? new Explorer(report, timeline) : undefined;
  /** @param {Stall} stall */
  const onStall = (stall) => {
    explorer?.showStall(stall);
    explorer?.element.scrollIntoView();
  };
  return [verdict(report, { timeline, onStall: explorer && onStall }), explorer?.element];
}

/** @param {PageData} data */
function show({ version, report, timeline, comparison, baseline }) {
  const run = report ? describeRun(report) : ['comparison'];
  const banner = h('header.banner', h('b', 'loopscope'), h('span', run.join(' · ')), themeButton());
  const [first, second] = report ? reportViews(report, timeline) : [];
  const changes = comparison && comparisonView(comparison, { before: baseline, after: timeline });
  document.title = format.visible(`loopscope: ${run.slice(0, 2).join(', ')}`);
  document.body.replaceChildren(
    banner,
    h('main', first, changes, second),
    h(
      'footer',
      `loopscope ${version}. Drawn with uPlot and d3-flame-graph; their licences are in this file.`,
    ),
  );
}

document.body.classList.add('loading');
unpack()
  .then(show)
  .finally(() => document.body.classList.remove('loading'));
