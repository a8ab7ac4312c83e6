// The census of one heap: what grows, who holds it, and the classes. The words are the report's.

import { figureList, h } from './dom.js';
import * as format from './format.js';
import { advice, caveats, prose } from './prose.js';
import { table } from './table.js';

/** @import { LoopId } from './types.js' */

/**
 * @typedef {Record<'count' | 'bytes' | 'growthCount' | 'growthBytes' | 'bytesPerSecond', number>} Figures
 * @typedef {{ url: string | null, lineNumber: number | null }} Origin
 * @typedef {Figures & Origin & { name: string }} HeapClass
 * @typedef {Origin & { description: string, container: boolean }} Link
 * @typedef {Figures & Origin & {
 *   class: string, grows: boolean, partOf: number | null, path: string, suggestion: string | null, chain: Link[],
 * }} Holder
 * @typedef {LoopId & Figures & {
 *   message: string, caveat: string | null, basis: string, readings: number, windowMs: number,
 *   oldGeneration: Figures, limitBytes: number | null, classes: HeapClass[], holders: Holder[],
 * }} Census
 */

const SHOWN_CLASSES = 15;

/** @param {number} bytes */
export const change = (bytes) => ['-', '', '+'][Math.sign(bytes) + 1] + format.bytes(Math.abs(bytes));

/** @param {Origin} origin */
export const placeOf = ({ url, lineNumber }) => url && h('code.place', lineNumber ? ` ${url}:${lineNumber}` : ` ${url}`);

/** @param {Holder} holder */
const amount = (holder) => `${format.count(holder.count)} × ${holder.class}, ${format.bytes(holder.bytes)}`;

/**
 * @param {Census} census
 * @param {Holder} holder
 * @param {number} index
 */
function holderCard({ holders, readings, windowMs }, holder, index) {
  const links = holder.chain.map((link) => h('li', h(link.container ? 'b' : 'span', ...prose(link.description)), placeOf(link)));
  const parts = holders.filter(({ partOf }) => partOf === index);
  return h(
    'article.panel.finding.holder',
    h(
      'header',
      h('h2', amount(holder)),
      h(holder.grows ? 'span.tag.high' : 'span.tag.low', holder.grows ? 'grows' : 'large'),
      readings > 1 && h('span.faint', `${change(holder.growthBytes)} in ${format.duration(windowMs)}`),
      placeOf(holder),
    ),
    h('ul', ...links),
    ...parts.map((part) => h('p', `With ${amount(part)}`, placeOf(part), part.path && ', at ', part.path && h('code', part.path))),
    holder.suggestion && advice(holder.suggestion),
  );
}

/** @param {HeapClass} row */
function classRow(row) {
  const cells = [change(row.growthBytes), format.bytes(row.bytes), format.count(row.count)];
  return h('tr', h('td.name', row.name, placeOf(row)), ...cells.map((text) => h('td.number', text)));
}

/** @param {Census} census */
function classTable({ classes, bytes, basis }) {
  // Small changes are chance, and would hide the large classes.
  /** @param {HeapClass} row */
  const notable = (row) => Math.max(row.growthBytes, bytes / 1000);
  const sorted = [...classes].sort((a, b) => notable(b) - notable(a) || b.bytes - a.bytes);
  return h(
    'section.panel.heap-table',
    h('header', h('h2', 'Classes'), h('span.faint', basis === 'upper-bound' ? 'upper bounds' : 'their own bytes')),
    table('table', ['Class', '#Growth', '#Size', '#Count'], sorted.map(classRow), SHOWN_CLASSES),
  );
}

/** @param {Census} census */
export function censusView(census) {
  const cards = census.holders.map((holder, index) => holder.partOf === null && holderCard(census, holder, index));
  return h(
    'section.census',
    h('h1', ...prose(census.message)),
    figureList({
      heap: format.loopName(census),
      reachable: census.basis !== 'upper-bound' && format.bytes(census.bytes),
      'old generation, with garbage': format.bytes(census.oldGeneration.bytes),
      limit: census.limitBytes && format.bytes(census.limitBytes),
      readings: format.count(census.readings),
    }),
    caveats([census.caveat]),
    h('div.findings', ...cards),
    classTable(census),
  );
}
