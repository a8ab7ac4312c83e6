// The rows of the timeline. Each is a uPlot chart whose x is wall time; they share a cursor.

import uPlot from 'uplot';
import { fill, h, swatch, withAttributes } from './dom.js';
import { onDragOver } from './drag.js';
import * as format from './format.js';
import { stateShares } from './profile.js';
import { PARTS, resolve } from './theme.js';

/** @import { Slice } from './profile.js' */
/** @import { Lane, Range, Span, Timeline } from './types.js' */

/**
 * @typedef {object} Axis What all rows of one timeline share.
 * @property {number} wallOffsetMs from the common clock to wall time
 * @property {(shares: Range) => void} onSelect of the range that is shown, from 0 to 1
 * @typedef {{ element: HTMLElement, plot: uPlot, show: (range: Range) => void }} Row
 */

const STATE_STEP_PX = 4;
const FILL_ALPHA = '2e';
/** @type {Record<string, string>} */
const OWNER_COLOURS = {
  process: '--violet',
  cgroup: '--teal',
  host: '--grey',
  'pool threads': '--orange',
  'V8 helper threads': '--olive',
  'other threads': '--brown',
};

const stepped = uPlot.paths.stepped?.({ align: 1 });

/**
 * @param {Axis} axis
 * @param {object} parts
 * @param {HTMLElement} parts.label
 * @param {HTMLElement} [parts.legend]
 * @param {number} parts.height
 * @param {Partial<uPlot.Options>} [parts.options]
 * @param {(index: number | null) => void} [parts.onCursor]
 */
function makeRow(axis, { label, legend, height, options, onCursor }) {
  const host = h('div.lane-chart', legend);
  const plot = new uPlot(
    {
      width: 1,
      height,
      ms: 1,
      padding: [1, 0, 0, 0],
      legend: { show: false },
      axes: [{ show: false }, { show: false }],
      series: [{}, { points: { show: false } }],
      scales: { y: { range: (_plot, _least, most) => [0, most || 1] } },
      cursor: {
        y: false,
        points: { show: false },
        // uPlot's own drag jumps to an edge when the pointer leaves a row this low.
        bind: { mousedown: () => null, dblclick: () => null },
        sync: { key: 'timeline' },
      },
      hooks: { setCursor: [({ cursor }) => onCursor?.(cursor.idx ?? null)] },
      ...options,
    },
    undefined,
    host,
  );
  onDragOver(plot.over, axis.onSelect);
  /** @param {Range} range */
  const show = ({ from, to }) =>
    plot.setScale('x', { min: from + axis.wallOffsetMs, max: to + axis.wallOffsetMs });
  return { element: h('div.lane', label, host), plot, show };
}

/**
 * uPlot draws no scale for a chart with no data.
 * @param {Axis} axis
 * @param {Row} row
 * @param {Range} range
 */
function showEmpty({ wallOffsetMs }, row, range) {
  row.plot.setData(
    [
      [range.from + wallOffsetMs, range.to + wallOffsetMs],
      [0, 0],
    ],
    false,
  );
  row.show(range);
}

/**
 * @param {Axis} axis
 * @returns {Row}
 */
export function rulerRow(axis) {
  /** @type {uPlot.Axis} */
  const ruler = {
    side: 0,
    size: 22,
    gap: 1,
    space: 110,
    incrs: format.TIME_STEPS_MS,
    font: '11px system-ui, sans-serif',
    stroke: () => resolve('--faint'),
    ticks: { size: 5, width: 1, stroke: () => resolve('--faint') },
    grid: { show: false },
    values: (plot, ticks, _index, _space, stepMs) =>
      ticks.map((ms) => {
        const px = plot.valToPos(ms, 'x');
        return px < 36 || px > plot.width - 36 ? '' : format.timeOfDay(ms, stepMs < 1000);
      }),
  };
  const options = { axes: [ruler, { show: false }] };
  const row = makeRow(axis, { label: h('div.lane-label'), height: 26, options });
  row.element.classList.add('ruler');
  return { ...row, show: (range) => showEmpty(axis, row, range) };
}

/**
 * @param {{ span: Span, element: HTMLElement }[]} marks
 * @param {Range} range
 */
function placeMarks(marks, { from, to }) {
  /** @param {number} ms */
  const percentAt = (ms) => Math.min(Math.max((100 * (ms - from)) / (to - from), 0), 100);
  for (const { span, element } of marks) {
    const [left, right] = [span.startMs, span.startMs + span.durationMs].map(percentAt);
    element.hidden = right === 0 || left === 100;
    Object.assign(element.style, { left: `${left}%`, width: `${right - left}%` });
  }
}

/**
 * Spans, each drawn as its own element.
 * @param {Axis} axis
 * @param {{ title: string, note: string, height: number }} heading
 * @param {{ span: Span, element: HTMLElement }[]} marks
 * @returns {Row}
 */
export function marksRow(axis, { title, note, height }, marks) {
  const row = makeRow(axis, { label: h('div.lane-label', title, h('small', note)), height });
  row.plot.over.append(...marks.map(({ element }) => element));
  /** @param {Range} range */
  const show = (range) => {
    showEmpty(axis, row, range);
    placeMarks(marks, range);
  };
  return { ...row, show };
}

/**
 * What the loop's thread was doing, stacked. What is left blank is idle, or waits too short to be recorded.
 * @param {Axis} axis
 * @param {Timeline} timeline
 * @param {Slice[]} slices
 * @param {Span[]} unseen hatched, where no slice covers them
 * @param {boolean} isBlind some of the run was not seen
 * @returns {Row}
 */
export function statesRow(axis, timeline, slices, unseen, isBlind) {
  const seen = [...new Set(slices.map(({ part }) => part))].sort((a, b) => b - a);
  const parts = seen.map((index) => PARTS[timeline.parts[index]]);
  const keys = parts.map(({ label, colour }) => h('span', swatch(colour), label)).reverse();
  const hatches = unseen.map((span) => ({ span, element: h('div.unseen') }));
  const series = parts.map(({ colour }) => ({
    paths: stepped,
    width: 0,
    fill: () => resolve(colour),
    points: { show: false },
  }));
  const row = makeRow(axis, {
    label: h('div.lane-label', 'Thread state', h('small', isBlind ? 'blank: idle or unseen' : 'blank: idle or brief waits')),
    legend: h('div.legend', ...keys, hatches.length > 0 && h('span', h('span.swatch.unseen'), 'not seen')),
    height: 46,
    options: { series: [{}, ...series], scales: { y: { range: [0, 100] } } },
  });
  row.plot.under.append(...hatches.map(({ element }) => element));
  /** @param {Range} range */
  const show = (range) => {
    const lengthMs = range.to - range.from;
    const stepMs = Math.max((lengthMs * STATE_STEP_PX) / row.plot.width, 0.01);
    const stepCount = Math.ceil(lengthMs / stepMs) + 1;
    const grid = { from: range.from, stepMs, stepCount, partCount: timeline.parts.length };
    const shares = stateShares(slices, grid);
    // The tallest comes first, and each of the others is painted over it.
    const tops = seen.map((_, rank) =>
      shares[0].map((_share, step) =>
        seen.slice(rank).reduce((sum, part) => sum + shares[part][step], 0),
      ),
    );
    const times = shares[0].map((_, step) => range.from + axis.wallOffsetMs + step * stepMs);
    row.plot.setData([times, ...tops], false);
    row.show(range);
    placeMarks(hatches, range);
  };
  return { ...row, show };
}

/**
 * One figure, with a line for each of its sources. They overlap, so they are never stacked.
 * @param {Axis} axis
 * @param {Timeline} timeline
 * @param {Lane[]} lanes of one title
 * @param {number} tid of the loop that is shown
 * @returns {Row}
 */
export function resourceRow(axis, { startMs, stepMs }, lanes, tid) {
  const { title, unit } = lanes[0];
  const colours = lanes.map((lane) =>
    lane.tid === tid ? '--blue' : (OWNER_COLOURS[lane.owner] ?? '--pink'),
  );
  const readings = lanes.map(() => h('b'));
  const keys = lanes.map(({ owner }, i) => h('span', swatch(colours[i]), owner, readings[i]));
  const peak = h('small');
  const length = Math.max(...lanes.map(({ values }) => values.length)) + 1;
  const series = colours.map((colour, i) => ({
    paths: stepped,
    width: 1.25,
    stroke: () => resolve(colour),
    fill: () => (i ? 'transparent' : resolve(colour) + FILL_ALPHA),
    points: { show: false },
  }));
  const row = makeRow(axis, {
    label: h('div.lane-label', title, peak),
    legend: h('div.legend', ...keys),
    height: 30,
    options: { series: [{}, ...series] },
    onCursor: (step) =>
      lanes.forEach(({ values }, i) => {
        const value = step === null ? null : values[step];
        fill(readings[i], typeof value === 'number' && format.figure(value, unit));
      }),
  });
  const times = Array.from({ length }, (_, step) => startMs + axis.wallOffsetMs + step * stepMs);
  // A step is drawn up to the next point, so the last is given twice.
  const lines = lanes.map(({ values }) =>
    times.map((_, step) => (step === values.length ? values[step - 1] : values[step]) ?? null),
  );
  row.plot.setData([times, ...lines], false);
  /** @param {Range} range */
  const show = (range) => {
    const [first, end] = [range.from, range.to].map((ms) => Math.max((ms - startMs) / stepMs, 0));
    const shown = lanes.flatMap(({ values }) => values.slice(Math.floor(first), Math.ceil(end)));
    const most = shown.reduce((/** @type {number} */ high, value) => Math.max(high, value ?? 0), 0);
    fill(peak, `up to ${format.figure(most, unit)}`);
    row.plot.batch(() => {
      row.show(range);
      row.plot.setScale('y', { min: 0, max: most || 1 });
    });
  };
  withAttributes(row.element, { role: 'group', 'aria-label': title });
  return { ...row, show };
}
