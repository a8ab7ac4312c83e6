// A flame graph, drawn by d3-flame-graph, with search and keys.

// @ts-expect-error It has no types.
import flamegraph from 'd3-flame-graph';
// @ts-expect-error It has no types.
import { select } from 'd3-selection';
import { button, fill, h, onKeys, watchWidth, withAttributes } from './dom.js';
import { focusOn } from './focus.js';
import * as format from './format.js';
import { keptSearch } from './view.js';

/** @import { Call, Measure } from './profile.js' */
/** @import { Place } from './types.js' */
/** @typedef {{ data: Call, parent: Box | null, children?: Box[], highlight?: boolean }} Box */

const ROW_PX = 19;
// d3-flame-graph leaves these empty below the deepest box.
const SPARE_ROWS = 2;
// As page.css limits the canvas.
const ROWS_AT_FIRST = 25;
const NARROWEST_PX = 3;
// Laying out the rarer calls of a long range would take seconds, and none would show.
const RAREST_SHARE = 1e-4;
const NAMESPACES = /^(?:[a-z][a-z\d_]*::)+/;
const HINT = 'Click to zoom. Keys: arrows move, Enter zooms, Esc resets.';

/**
 * @param {Place} place
 * @param {string} term in lower case
 */
function matches({ functionName, url }, term) {
  return term !== '' && `${functionName} ${url}`.toLowerCase().includes(term);
}

/** @type {(call: Call, isWanted: (place: Place) => boolean) => number} */
function drawnValue({ children }, isWanted) {
  return children.reduce(
    (sum, child) => sum + (isWanted(child.place) ? child.value : drawnValue(child, isWanted)),
    0,
  );
}

/** @type {(call: Call, least: number) => Call} */
function withoutRare(call, least) {
  const children = call.children.filter(({ value }) => value >= least);
  return { ...call, children: children.map((child) => withoutRare(child, least)) };
}

/** @param {Box} box */
function label({ data: { place } }) {
  // In a narrow box, C++ names would all show the same start.
  if (place.origin === 'native') return format.visible(place.functionName.replace(NAMESPACES, ''));
  const named = place.functionName !== '(anonymous)' || !place.url;
  return format.visible(
    named ? place.functionName : `(anonymous) ${format.shortLocation(place)}`,
  );
}

export class FlameGraph {
  #canvas = withAttributes(h('div.flame-canvas'), { tabindex: '0', role: 'application' });
  #status = withAttributes(h('p.flame-status'), { 'aria-live': 'polite' });
  #summary = h('span.faint');
  #matched = h('span.matched');
  #resetButton = button(() => this.#resetZoom(), 'Reset zoom');
  #unfoldButton = withAttributes(button(() => this.#unfold()), { class: 'more' });
  #term = '';
  #options;
  /** @type {any} */
  #chart;
  /** @type {Call | undefined} */
  #root;
  /** @type {Measure | undefined} */
  #measure;
  /** @type {Box | undefined} */
  #cursor;

  /**
   * @param {object} options
   * @param {string} options.title
   * @param {string} options.empty what to say when there is nothing to draw
   * @param {(call: Call) => string} options.colour
   * @param {(call: Call, root: Call) => string} options.describe its size, in words
   */
  constructor(options) {
    const chartElement = withAttributes(this.#canvas, {
      'aria-label': `${options.title} flame graph. ${HINT}`,
    });
    this.#options = options;
    this.element = h(
      'div.flame',
      h('header', h('h3', options.title, this.#summary, this.#matched), this.#resetButton),
      this.#status,
      chartElement,
      this.#unfoldButton,
    );
    watchWidth(this.#canvas, () => this.#draw());
    onKeys(this.#canvas, {
      ArrowUp: () => this.#move((box) => box.parent),
      ArrowDown: () => this.#move((box) => this.#drawn(box.children)[0]),
      ArrowLeft: () => this.#move((box) => this.#sibling(box, -1)),
      ArrowRight: () => this.#move((box) => this.#sibling(box, 1)),
      Enter: () => this.#cursor && this.#chart?.zoomTo(this.#cursor),
      Escape: () => this.#resetZoom(),
    });
  }

  /**
   * @param {Call} root
   * @param {string} summary
   * @param {Measure} [measure] for a tree that leaves out callers
   */
  show(root, summary, measure) {
    this.#root = root;
    this.#measure = measure;
    fill(this.#summary, summary);
    this.#draw();
  }

  /** @param {string} term */
  search(term) {
    const root = this.#root;
    this.#term = term.trim().toLowerCase();
    this.#chart?.search(this.#term);
    if (!this.#term || !root?.value) return fill(this.#matched);
    /** @param {Place} place */
    const isWanted = (place) => matches(place, this.#term);
    const drawn = drawnValue(root, isWanted);
    const matched = this.#measure?.(isWanted) ?? drawn;
    const [all, hidden] = [matched, matched - drawn].map((value) => (100 * value) / root.value);
    fill(
      this.#matched,
      `${format.percent(all)} matches`,
      hidden > 100 * RAREST_SHARE && `, ${format.percent(hidden)} in callers that are not drawn`,
    );
  }

  /** A box stands in for the callers that are left out above it. @param {Box} box */
  #isMatch({ parent, data: { place, hiddenCallers = new Set() } }) {
    return Boolean(parent) && [place, ...hiddenCallers].some((one) => matches(one, this.#term));
  }

  #draw() {
    const root = this.#root;
    const width = this.#canvas.clientWidth;
    this.#chart = this.#cursor = undefined;
    fill(this.#canvas);
    fill(this.#status, root?.value ? HINT : this.#options.empty);
    if (root?.value && width) {
      this.#chart = this.#makeChart(root, width);
      select(this.#canvas)
        .datum(withoutRare(root, RAREST_SHARE * root.value))
        .call(this.#chart);
    }
    this.#showButtons(false);
    if (this.#term) this.search(this.#term);
  }

  /** @param {boolean} isZoomed */
  #showButtons(isZoomed) {
    const rowCount = Number(this.#canvas.querySelector('svg')?.getAttribute('height') ?? 0) / ROW_PX - SPARE_ROWS;
    this.#resetButton.hidden = !isZoomed;
    this.#unfoldButton.hidden = rowCount <= ROWS_AT_FIRST || this.#canvas.classList.contains('unfolded');
    fill(this.#unfoldButton, `Show all ${format.counted(rowCount, 'row')}`);
  }

  #resetZoom() {
    this.#chart?.resetZoom();
    focusOn(this.#canvas);
  }

  #unfold() {
    this.#canvas.classList.add('unfolded');
    this.#unfoldButton.hidden = true;
    focusOn(this.#canvas);
  }

  /**
   * @param {Call} root
   * @param {number} width
   */
  #makeChart(root, width) {
    /** @param {Box} box */
    const describe = ({ data }) =>
      [this.#options.describe(data, root), data.place.functionName, format.location(data.place)]
        .filter(Boolean)
        .join('  ·  ');
    return flamegraph()
      .width(width)
      .cellHeight(ROW_PX)
      .minFrameSize(NARROWEST_PX)
      .inverted(true)
      .resetHeightOnZoom(true)
      .transitionDuration(0)
      .sort((/** @type {Box} */ a, /** @type {Box} */ b) => b.data.value - a.data.value)
      .getName(label)
      .onClick((/** @type {Box} */ box) => this.#showButtons(Boolean(box.parent)))
      .setLabelHandler((/** @type {Box} */ box) => format.visible(describe(box)))
      .setDetailsHandler((/** @type {string | null} */ text) => fill(this.#status, text ?? HINT))
      .setSearchMatch((/** @type {Box} */ box) => this.#isMatch(box))
      .setSearchHandler(() => {})
      .setColorMapper((/** @type {Box} */ box) =>
        box.highlight ? 'var(--match)' : this.#options.colour(box.data),
      );
  }

  /** The element of each box that is wide enough to be drawn. @returns {Map<Box, Element>} */
  #elements() {
    const elements = [...this.#canvas.querySelectorAll('g')];
    return new Map(elements.map((element) => [select(element).datum(), element]));
  }

  /** @param {Box[] | undefined} boxes */
  #drawn(boxes = []) {
    const elements = this.#elements();
    return boxes.filter((box) => elements.has(box));
  }

  /**
   * @param {Box} box
   * @param {number} offset
   */
  #sibling(box, offset) {
    const siblings = this.#drawn(box.parent?.children);
    return siblings[siblings.indexOf(box) + offset];
  }

  /** @param {(box: Box) => Box | null | undefined} step */
  #move(step) {
    if (!this.#chart) return;
    /** @type {Box} */
    const from = this.#cursor ?? select(this.#canvas).datum();
    const element = this.#elements().get((this.#cursor = step(from) ?? from));
    this.#canvas.querySelector('[aria-current]')?.removeAttribute('aria-current');
    element?.setAttribute('aria-current', 'true');
    element?.scrollIntoView({ block: 'nearest' });
    fill(this.#status, this.#chart.setLabelHandler()(this.#cursor));
  }
}

/**
 * @param {string} key of its text in the address
 * @param {string} label for screen readers
 * @param {(term: string) => void} onSearch
 */
export function searchBox(key, label, onSearch) {
  return keptSearch(key, { label, placeholder: 'Search functions and files' }, onSearch);
}
