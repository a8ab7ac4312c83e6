// Two runs side by side, and a differential flame graph.

import { h, swatch } from './dom.js';
import { FlameGraph, searchBox } from './flame.js';
import * as format from './format.js';
import { callFinder, childOf, msUnder, newRoot, slicesOf, sumUp } from './profile.js';
import { caveats } from './prose.js';
import { rulesView } from './rules.js';
import { causeLabel } from './stall.js';
import { table } from './table.js';
import { keptChoice } from './view.js';

/** @import { Call, Measure } from './profile.js' */
/** @import { Comparison, Place, RouteSide, Timeline } from './types.js' */
/** @typedef {'before' | 'after'} Side */
/** @typedef {{ name: HTMLElement | string, figures: (HTMLElement | string)[], status: string }} Change */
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
  unknown: 'Unknown.',
};
/** @type {Record<string, string>} */
const ONE_SIDED = { new: 'only after', removed: 'only before' };
/** @type {Record<string, string>} */
const TONES = { improved: 'good', removed: 'good', resolved: 'good', regressed: 'bad', new: 'bad' };
const WIDTHS = { both: 'Width: both runs', before: 'Width: before', after: 'Width: after' };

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

/** @param {Timeline} timeline */
const allSlices = (timeline) => timeline.loops.flatMap((loop) => slicesOf(timeline, loop));

/**
 * In the units of differentialTree(). Without both timelines, the tree has all that is known.
 * @param {Comparison} comparison
 * @param {Timelines} timelines
 * @param {Side[]} widthSides
 * @returns {Measure | undefined}
 */
function measureOf(comparison, { before, after }, widthSides) {
  if (!before || !after) return undefined;
  const runs = widthSides.map((side) => {
    const timeline = { before, after }[side];
    return { timeline, slices: allSlices(timeline), runMs: comparison[side].durationMs };
  });
  return (isWanted) =>
    runs.reduce((sum, run) => sum + (100 * msUnder(run.timeline, run.slices, isWanted)) / run.runMs, 0);
}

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
      for (const { node, ms } of allSlices(timeline)) {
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
  const width = keptChoice('Width', WIDTHS, () => draw());
  const draw = () => {
    const sides = width.selectedIndex ? [SIDES[width.selectedIndex - 1]] : SIDES;
    const measure = measureOf(comparison, timelines, sides);
    graph.show(differentialTree(comparison, timelines, sides), source, measure);
  };
  draw();
  return h(
    'section.panel',
    h(
      'header',
      h('h2', 'Differential flame graph'),
      h('div.legend', h('span', swatch('--grew'), 'grew'), h('span', swatch('--shrank'), 'shrank')),
      width,
      searchBox('findChange', 'Search the changes', (term) => graph.search(term)),
    ),
    graph.element,
  );
}

/**
 * @param {string} title
 * @param {Change[]} rows
 * @param {number} shownCount at first
 */
function changeTable(title, rows, shownCount = rows.length) {
  /** @param {Change} change */
  const row = ({ name, figures, status }) =>
    h(
      'tr',
      h('td.name', name),
      ...figures.map((text) => h('td.number', text)),
      h('td', status !== 'unchanged' && toned(status)),
    );
  return rows.length > 0 && table('table.changes', [title, '#before', '#after', ''], rows.map(row), shownCount);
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
    changed.map((entry) => ({
      name: h('span', entry.functionName, ' ', h('span.faint', format.shortLocation(entry))),
      figures: [entry.before, entry.after].map((one) =>
        one ? format.percent(one.percentage) : '–',
      ),
      status: entry.status,
    })),
    LISTED_FUNCTIONS,
  );
}

/** @param {RouteSide} side */
function routeFigures(side) {
  if (!side) return '–';
  const { p50Ms, p95Ms, p99Ms, failed, unanswered } = side;
  const figures = [
    ...[p50Ms, p95Ms, p99Ms].map((ms) => ms !== null && format.duration(ms)),
    failed && `${format.count(failed)} failed`,
    unanswered && `${format.count(unanswered)} unanswered`,
  ].filter(Boolean);
  // A line may break between two figures, but not within one.
  return h('span.several', ...figures.flatMap((text, i) => [i > 0 && ', ', h('span', `${text}`)]));
}

/** Only unchanged routes are ever folded away. @param {Comparison} comparison */
function routeTable({ routes }) {
  const rows = routes.map(({ method, route, before, after, status }) => ({
    name: format.requestName(method, route),
    figures: [before, after].map(routeFigures),
    // That a route was asked for in one run only is neither good nor bad.
    status: ONE_SIDED[status] ?? status,
  }));
  const [same, changed] = [true, false].map((isSame) =>
    rows.filter(({ status }) => (status === 'unchanged') === isSame),
  );
  return changeTable('Route: P50, P95, P99', [...changed, ...same], Math.max(changed.length, LISTED_ROUTES));
}

/** @param {Comparison} comparison */
function patternTable({ patterns: { newIssues, resolved, persistent, unknown } }) {
  const rows = Object.entries({ new: newIssues, resolved, 'in both': persistent, unknown }).flatMap(
    ([status, patterns]) =>
      patterns.map(({ type, functionName, location, method = null, route }) =>
        h(
          'tr',
          h('td', causeLabel(type)),
          h('td.name', route ? format.requestName(method, route) : functionName, ' ', h('span.faint', format.fileName(location))),
          h('td', toned(status)),
        ),
      ),
  );
  return rows.length > 0 && table('table.changes', ['Finding', '', ''], rows);
}

/**
 * @param {Comparison} comparison
 * @param {Timelines} timelines
 * @param {import('./types.js').RuleResult[]} [rules]
 */
export function comparisonView(comparison, timelines, rules) {
  const { outcome } = comparison;
  const [before, after] = SIDES.map((side) => {
    const { label, durationMs, engine } = comparison[side];
    return `${label} (${format.duration(durationMs)}, ${engine})`;
  });
  const details = [patternTable, routeTable, functionTable]
    .map((makeTable) => makeTable(comparison))
    .filter(Boolean);
  return h(
    'section.comparison',
    h('h1', 'Comparison: ', toned(outcome, OUTCOMES[outcome])),
    h('p.faint', `${before} → ${after}`),
    caveats(comparison.caveats),
    rulesView(rules),
    h(
      'div.sides-of-changes',
      h('div.panel', metricTable(comparison)),
      details.length > 0 && h('div.panel', ...details),
    ),
    differentialGraph(comparison, timelines),
  );
}
