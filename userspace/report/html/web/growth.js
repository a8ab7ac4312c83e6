// The trends of memory, and the censuses that the agent took.

import { censusView } from './census.js';
import { h } from './dom.js';
import * as format from './format.js';
import { table } from './table.js';

/** @import { AllocationSite } from './allocations.js' */
/** @import { LoopId } from './types.js' */

/**
 * @typedef {LoopId & Record<'fromBytes' | 'toBytes' | 'bytesPerSecond' | 'durationMs', number> &
 *   Record<'survivedBytes' | 'limitBytes' | 'timeLeftMs', number | null> &
 *   { area: string, growth: string }} Trend
 * @typedef {{
 *   trends: Trend[], allocationSites: AllocationSite[], censuses: Parameters<typeof censusView>[0][],
 * }} Memory
 */

const SHOWN_TRENDS = 12;
const COLUMNS = ['Memory', '#From', '#To', '#In', '#Trend', '#Survived', '#Limit', '#Time left'];

/** @param {Trend} trend */
function trendRow(trend) {
  const { bytesPerSecond: rate } = trend;
  const cells = [
    format.bytes(trend.fromBytes),
    format.bytes(trend.toBytes),
    format.duration(trend.durationMs),
    `${rate < 0 ? '-' : '+'}${format.bytes(Math.abs(rate))}/s`,
    trend.survivedBytes ? format.bytes(trend.survivedBytes) : '',
    trend.limitBytes ? format.bytes(trend.limitBytes) : '',
    trend.timeLeftMs ? format.duration(trend.timeLeftMs) : '',
  ];
  return h(
    trend.growth === 'none' ? 'tr' : 'tr.warn',
    h('td.name', `${trend.area} `, h('span.faint', format.loopName(trend))),
    ...cells.map((text) => h('td.number', text)),
  );
}

/**
 * Where nothing grows, the timeline's lanes say all.
 * @param {Memory} memory
 */
export function growthViews({ trends, censuses }) {
  const growing = new Set(trends.filter(({ growth }) => growth !== 'none').map(({ tid }) => tid));
  const rows = trends.filter(({ tid }) => growing.has(tid)).map(trendRow);
  return [
    rows.length > 0 && h('section.panel.growth', h('header', h('h2', 'Growth')), table('table', COLUMNS, rows, SHOWN_TRENDS)),
    ...censuses.map((census) => censusView(census)),
  ];
}
