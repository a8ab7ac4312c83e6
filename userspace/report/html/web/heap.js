// The pages of `loopscope heap`, and of a comparison of two of its reports.

import { allocationsView } from './allocations.js';
import { censusView, change, placeOf } from './census.js';
import { h } from './dom.js';
import * as format from './format.js';
import { caveats, prose } from './prose.js';
import { table } from './table.js';

/** @import { AllocationSite, AllocationStacks } from './allocations.js' */
/** @import { Census, Origin } from './census.js' */

/**
 * @typedef {Census & { allocationSites: AllocationSite[] }} Heap
 * @typedef {Heap & {
 *   title: string, nodeVersion: string | null, timestamp: number, exited: boolean, otherHeaps: Heap[], warnings: string[],
 * }} Survey
 * @typedef {{ bytes: number, bytesPerSecond: number } | null} Side
 * @typedef {Origin & {
 *   name?: string, class?: string, message?: string, before: Side, after: Side, changeBytes: number,
 * }} HeapChange
 * @typedef {{ message: string, holders: HeapChange[], classes: HeapChange[] }} HeapComparison
 * @typedef {{ heaps?: Survey, allocations?: AllocationStacks, heapComparison?: HeapComparison }} HeapData
 */

const SHOWN_CHANGES = 15;
const CHANGE_COLUMNS = ['Class', '#Before', '#After', '#Change', '#Growth before', '#Growth after'];

/** @param {Survey} survey */
export function describeSurvey({ title, pid, nodeVersion, timestamp }) {
  return [title, `heap of pid ${pid}`, ...(nodeVersion ? [`Node.js ${nodeVersion}`] : []), format.zonedMoment(timestamp)];
}

/** @param {HeapData} data */
export function surveyViews({ heaps, allocations }) {
  if (!heaps) return [];
  const all = [heaps, ...heaps.otherHeaps];
  const sites = all.flatMap(({ allocationSites }) => allocationSites);
  return [
    ...all.map((heap) => censusView(heap)),
    allocationsView(sites, allocations),
    caveats([heaps.exited && 'The process exited before the last reading.', ...heaps.warnings]),
  ];
}

/** @param {HeapChange} row */
function changeRow(row) {
  const sides = [row.before, row.after];
  const cells = [
    ...sides.map((side) => side && format.bytes(side.bytes)),
    change(row.changeBytes),
    ...sides.map((side) => side && `${change(side.bytesPerSecond)}/s`),
  ];
  return h(
    'tr',
    h('td.name', row.name ?? row.class, placeOf(row), row.message && h('div.faint', ...prose(row.message))),
    ...cells.map((text) => h('td.number', text ?? 'not listed')),
  );
}

/**
 * @param {string} title
 * @param {HeapChange[]} rows
 */
function changeTable(title, rows) {
  const body = table('table', CHANGE_COLUMNS, rows.map(changeRow), SHOWN_CHANGES);
  return rows.length > 0 && h('section.panel.heap-table', h('header', h('h2', title)), body);
}

/** @param {HeapComparison} comparison */
export function heapComparisonView({ message, holders, classes }) {
  return h('section.census', h('h1', ...prose(message)), changeTable('Holders', holders), changeTable('Classes', classes));
}
