// The lines that allocate, and a flame graph of what is allocated or kept.

import { h } from './dom.js';
import { FlameGraph, searchBox } from './flame.js';
import * as format from './format.js';
import { callFinder, newRoot, sumUp } from './profile.js';
import { table } from './table.js';
import { keptChoice } from './view.js';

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
    h('td.name', `${frame.functionName} `, h('code.place', format.location(frame))),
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
  const measure = keptChoice('Measure', { all: 'All that was allocated', kept: 'What was kept' }, () => draw());
  const draw = () => {
    const root = newRoot();
    const find = callFinder(stacks, root, { detail: 'script' });
    for (const [node, ...weights] of stacks.samples) find(node).value += weights[measure.selectedIndex];
    graph.show(sumUp(root), `about ${format.bytes(root.value)}, while it was sampled`);
  };
  /** @param {AllocationSite} site */
  const weight = (site) => Math.max(site.percentage, site.keptPercentage);
  const heaviest = [...sites].sort((a, b) => weight(b) - weight(a));
  draw();
  return h(
    'section.panel.allocations',
    h(
      'header',
      h('h2', 'Allocation sites'),
      measure,
      searchBox('findAllocation', 'Search the allocations', (term) => graph.search(term)),
    ),
    table('table', ['Line', '#Allocated', '#Kept'], heaviest.map(siteRow), SHOWN_SITES),
    graph.element,
  );
}
