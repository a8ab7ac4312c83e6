// The lines that allocate, and a flame graph of what is allocated or kept.

import { choice, h, headingRow } from './dom.js';
import { FlameGraph, searchBox } from './flame.js';
import * as format from './format.js';
import { callFinder, newRoot, sumUp } from './profile.js';

/** @import { Frame, Timeline } from './types.js' */

/**
 * @typedef {Record<'bytes' | 'percentage' | 'keptBytes' | 'keptPercentage', number> & {
 *   frame: Frame,
 * }} AllocationSite
 * @typedef {Pick<Timeline, 'functions' | 'nodes'> & {
 *   samples: [node: number, bytes: number, keptBytes: number][],
 * }} AllocationStacks
 */

const SHOWN_SITES = 8;

/** @param {AllocationSite} site */
function siteRow({ frame, bytes, percentage, keptBytes, keptPercentage }) {
  return h(
    'tr',
    h('td', `${frame.functionName} `, h('code.place', format.location(frame))),
    h('td.number', `${format.bytes(bytes)}, ${format.percent(percentage)}`),
    h('td.number', `${format.bytes(keptBytes)}, ${format.percent(keptPercentage)}`),
  );
}

/**
 * @param {AllocationSite[] | undefined} sites
 * @param {AllocationStacks | undefined} stacks
 */
export function allocationsView(sites, stacks) {
  if (!sites?.length || !stacks) return undefined;
  const graph = new FlameGraph({
    title: 'Allocation',
    empty: 'No sampled object was kept.',
    colour: ({ place }) => `var(--frame-${place.origin ?? 'runtime'})`,
    describe: ({ value }, root) =>
      `${format.bytes(value)}, ${format.percent((100 * value) / root.value)}`,
  });
  /** @param {number} column */
  const draw = (column) => {
    const root = newRoot();
    const find = callFinder(stacks, root, { detail: 'script' });
    for (const [node, ...weights] of stacks.samples) find(node).value += weights[column];
    graph.show(sumUp(root), `about ${format.bytes(root.value)}, while it was sampled`);
  };
  /** @param {AllocationSite} site */
  const weight = (site) => Math.max(site.percentage, site.keptPercentage);
  const heaviest = [...sites].sort((a, b) => weight(b) - weight(a)).slice(0, SHOWN_SITES);
  draw(0);
  return h(
    'section.panel.allocations',
    h(
      'header',
      h('h2', 'Allocation sites'),
      choice('Measure', ['All that was allocated', 'What was kept'], draw),
      searchBox((term) => graph.search(term)),
    ),
    h('div', h('table', headingRow(['Line', '#Allocated', '#Kept']), ...heaviest.map(siteRow))),
    graph.element,
  );
}
