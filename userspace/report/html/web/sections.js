// The parts of a page, in their order. `loopscope serve` shows them too.

import { allocationsView } from './allocations.js';
import { comparisonView } from './comparison.js';
import { Explorer } from './explorer.js';
import * as format from './format.js';
import { growthViews } from './growth.js';
import { RequestsView } from './requests.js';
import { slowIOView } from './slow_io.js';
import { legend } from './theme.js';
import { verdict } from './verdict.js';

/** @import { PageData, Report, Stall } from './types.js' */

/** @param {Report} report */
export function describeRun({ service, targets, engine, window }) {
  const [first] = targets;
  const start = format.zonedMoment(Date.parse(window.wallStart));
  const who =
    targets.length === 1
      ? [first.title, `pid ${first.pid}`, first.nodeVersion && `Node.js ${first.nodeVersion}`]
      : [`${targets.length} processes`];
  return [service?.name, ...who, `${format.duration(window.durationMs)} from ${start}`, engine].filter(Boolean);
}

/**
 * @param {Report} report
 * @param {PageData} data
 */
function reportViews(report, { timeline, allocations }) {
  const { requestTotals: totals } = report;
  const explored = timeline?.loops.length ? timeline : undefined;
  /** @param {Stall} stall */
  const onStall = (stall) => explorer?.jumpToStall(stall);
  const requests = totals && new RequestsView(report, totals, explored && onStall);
  const explorer = explored && new Explorer(report, explored, requests);
  const first = verdict(report, { timeline, onStall: explorer && onStall });
  return [
    first,
    ...growthViews(report.memory),
    requests?.element,
    slowIOView(report),
    explorer?.element,
    allocationsView(report.memory.allocationSites, allocations),
  ];
}

/** @param {PageData} data */
export function sectionsOf(data) {
  const { report, timeline, comparison, baseline, rules } = data;
  Object.assign(legend, data.legend);
  const [first, ...rest] = report ? reportViews(report, data) : [];
  const changes = comparison && comparisonView(comparison, { before: baseline, after: timeline }, rules);
  return [first, changes, ...rest];
}
