// Two runs side by side, and a differential flame graph.
'use strict';

const { choice, h, swatch } = require('./dom');
const { FlameGraph, searchBox } = require('./flame');
const format = require('./format');
const { callFinder, childOf, newRoot, slicesOf, sumUp } = require('./profile');
const { causeLabel } = require('./stall');

/** @import { Call } from './profile' */
/** @import { Comparison, Place, Timeline } from './types' */
/** @typedef {'before' | 'after'} Side */
/** @typedef {Partial<Record<Side, Timeline>>} Timelines */

/** @type {Side[]} */
const SIDES = ['before', 'after'];
const LISTED_FUNCTIONS = 10;
const LISTED_ROUTES = 10;
/** @type {Record<string, string>} */
const OUTCOMES = {
  improved: 'Improved.',
  regressed: 'Regressed.',
  mixed: 'Some things improved, and some regressed.',
  unchanged: 'No clear change.',
};
/** @type {Record<string, string>} */
const TONES = { improved: 'good', removed: 'good', resolved: 'good', regressed: 'bad', new: 'bad' };
/** @type {[string, Side[]][]} */
const WIDTHS = [
  ['Width: both runs', SIDES],
  ['Width: before', ['before']],
  ['Width: after', ['after']],
];

/**
 * @param {string} status
 * @param {string} text
 */
const toned = (status, text = status) => h(`span.${TONES[status] ?? 'faint'}`, text);

/**
 * An edit moves a function's line, and a deploy its folder.
 * @param {Place} place
 */
const keyOf = ({ functionName, url }) => `${functionName}\n${format.fileName(url)}`;

/**
 * Values are percentages of each run's length. Both sides come from the same kind of source.
 * @param {Comparison} comparison
 * @param {Timelines} timelines
 * @param {Side[]} widthSides
 */
function differentialTree(comparison, timelines, widthSides) {
  const root = newRoot();
  // The later run comes first, so that its paths and lines are the ones shown.
  for (const side of [...SIDES].reverse()) {
    /** @type {(call: Call, percentage: number) => void} */
    const add = (call, percentage) => {
      call[side] += percentage;
      if (widthSides.includes(side)) call.value += percentage;
    };
    const timeline = timelines.before && timelines.after && timelines[side];
    if (timeline) {
      const find = callFinder(timeline, root, { detail: 'app', keyOf });
      for (const { node, ms } of timeline.loops.flatMap((loop) => slicesOf(timeline, loop))) {
        add(find(node), (100 * ms) / comparison[side].durationMs);
      }
      continue;
    }
    for (const entry of comparison.functions) {
      // One stack serves both sides, or a difference in how they were cut would show as a change.
      const stack = [entry.after?.stack, entry.before?.stack].find((known) => known?.length);
      const leaf = (stack ?? [entry]).reduce((call, at) => childOf(call, keyOf(at), at), root);
      add(leaf, entry[side]?.percentage ?? 0);
    }
  }
  return sumUp(root);
}

/**
 * @param {Comparison} comparison
 * @param {Timelines} timelines
 */
function differentialGraph(comparison, timelines) {
  const graph = new FlameGraph({
    title: 'Share of each run',
    empty: 'There are no stacks to draw.',
    colour: ({ before, after }) => {
      const strength = Math.round(
        (100 * Math.abs(after - before)) / (Math.max(before, after) || 1),
      );
      const tone = after > before ? '--grew' : '--shrank';
      return `color-mix(in srgb, var(${tone}) ${strength}%, var(--frame-runtime))`;
    },
    describe: ({ before, after }) => `${format.percent(before)} → ${format.percent(after)}`,
  });
  const source =
    timelines.before && timelines.after
      ? 'on and off CPU'
      : 'the hottest functions only; two recordings give whole stacks';
  /** @param {number} index */
  const draw = (index) =>
    graph.show(differentialTree(comparison, timelines, WIDTHS[index][1]), source);
  draw(0);
  return h(
    'section.panel',
    h(
      'header',
      h('h2', 'Differential flame graph'),
      h('div.legend', h('span', swatch('--grew'), 'grew'), h('span', swatch('--shrank'), 'shrank')),
      choice(
        'Width',
        WIDTHS.map(([label]) => label),
        draw,
      ),
      searchBox((term) => graph.search(term)),
    ),
    graph.element,
  );
}

/**
 * @param {string} title
 * @param {{ name: HTMLElement | string, figures: string[], status: string }[]} rows
 */
function changeTable(title, rows) {
  const heading = h('tr', h('th', title), ...SIDES.map((side) => h('th.number', side)), h('th'));
  const body = rows.map(({ name, figures, status }) =>
    h(
      'tr',
      h('td', name),
      ...figures.map((text) => h('td.number', text)),
      h('td', TONES[status] && toned(status)),
    ),
  );
  return rows.length > 0 && h('table.changes', heading, ...body);
}

/** @param {Comparison} comparison */
function metricTable({ metrics }) {
  const known = Object.values(metrics).filter((one) => SIDES.some((side) => one[side] !== null));
  return changeTable(
    'Figure',
    known.map(({ title, unit, before, after, status }) => ({
      name: title,
      figures: [before, after].map((value) => (value === null ? '–' : format.figure(value, unit))),
      status,
    })),
  );
}

/** @param {Comparison} comparison */
function functionTable({ functions }) {
  const changed = functions.filter(({ status }) => status !== 'unchanged');
  return changeTable(
    'Function, own time',
    changed.slice(0, LISTED_FUNCTIONS).map((entry) => ({
      name: h(
        'span',
        entry.functionName,
        ' ',
        h('span.faint', format.fileName(format.location(entry))),
      ),
      figures: [entry.before, entry.after].map((one) =>
        one ? format.percent(one.percentage) : '–',
      ),
      status: entry.status,
    })),
  );
}

/** @param {Comparison} comparison */
function routeTable({ routes }) {
  return changeTable(
    'Route: P50, P95, P99',
    routes.slice(0, LISTED_ROUTES).map(({ method, route, before, after, status }) => ({
      name: format.requestName(method, route),
      figures: [before, after].map((one) =>
        one ? [one.p50Ms, one.p95Ms, one.p99Ms].map((ms) => format.duration(ms)).join(', ') : '–',
      ),
      status: before && after ? status : 'unchanged',
    })),
  );
}

/** @param {Comparison} comparison */
function patternTable({ patterns: { newIssues, resolved, persistent, unknown } }) {
  const rows = Object.entries({ new: newIssues, resolved, 'in both': persistent, unknown }).flatMap(
    ([status, patterns]) =>
      patterns.map(({ type, functionName, location }) =>
        h(
          'tr',
          h('td', causeLabel(type)),
          h('td', functionName, ' ', h('span.faint', format.fileName(location))),
          h('td', toned(status)),
        ),
      ),
  );
  const heading = h('tr', h('th', 'Finding'), h('th'), h('th'));
  return rows.length > 0 && h('table.changes', heading, ...rows);
}

/**
 * @param {Comparison} comparison
 * @param {Timelines} timelines
 */
function comparisonView(comparison, timelines) {
  const { outcome, caveats } = comparison;
  const [before, after] = SIDES.map((side) => {
    const { label, durationMs, engine } = comparison[side];
    return `${label} (${format.duration(durationMs)}, ${engine})`;
  });
  const details = [patternTable, routeTable, functionTable]
    .map((table) => table(comparison))
    .filter(Boolean);
  return h(
    'section.comparison',
    h('h1', 'Comparison: ', toned(outcome, OUTCOMES[outcome])),
    h('p.faint', `${before} → ${after}`),
    h(
      'div.findings',
      h('div.panel', metricTable(comparison)),
      details.length > 0 && h('div.panel', ...details),
    ),
    caveats.length > 0 && h('ul.caveats', ...caveats.map((text) => h('li', text))),
    differentialGraph(comparison, timelines),
  );
}

module.exports = { comparisonView };
