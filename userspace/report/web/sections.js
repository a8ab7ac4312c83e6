// The parts of a page, in their order. `loopscope serve` shows them too.
'use strict';

const { comparisonView } = require('./comparison');
const { Explorer } = require('./explorer');
const format = require('./format');
const { verdict } = require('./verdict');

/** @import { PageData, Report, Stall, Timeline } from './types' */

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
 * @param {number} [stallId] one to show at first
 */
function reportViews(report, timeline, stallId) {
  const explorer = timeline?.loops.length ? new Explorer(report, timeline) : undefined;
  /** @param {Stall} stall */
  const onStall = (stall) => {
    explorer?.showStall(stall);
    explorer?.element.scrollIntoView();
  };
  const chosen = report.stalls.find(({ id }) => id === stallId);
  if (chosen) explorer?.showStall(chosen);
  return [verdict(report, { timeline, onStall: explorer && onStall }), explorer?.element];
}

/**
 * @param {PageData} data
 * @param {number} [stallId] one to show at first
 */
function sectionsOf({ report, timeline, comparison, baseline }, stallId) {
  const [first, second] = report ? reportViews(report, timeline, stallId) : [];
  const changes = comparison && comparisonView(comparison, { before: baseline, after: timeline });
  return [first, changes, second];
}

module.exports = { describeRun, sectionsOf };
