// The on-CPU and off-CPU flame graphs of some slices.

import { fill, h, swatch } from './dom.js';
import { FlameGraph, searchBox } from './flame.js';
import * as format from './format.js';
import { callTree, msUnder } from './profile.js';
import { keptChoice } from './view.js';

/** @import { Detail, Slice } from './profile.js' */
/** @import { Timeline } from './types.js' */

const ORIGINS = Object.entries({
  app: 'your code',
  package: 'packages',
  runtime: 'Node.js',
  native: 'native',
  kernel: 'kernel',
});

/** @type {Record<Detail, string>} */
const CALLERS = { app: 'Callers: your code', script: 'Callers: all JavaScript', all: 'Callers: native too' };
const DETAILS = /** @type {Detail[]} */ (Object.keys(CALLERS));

/**
 * @param {string} title
 * @param {string} empty
 */
function timeGraph(title, empty) {
  return new FlameGraph({
    title,
    empty,
    colour: ({ place }) => `var(--frame-${place.origin ?? 'runtime'})`,
    describe: ({ value }, root) =>
      `${format.duration(value)}, ${format.percent((100 * value) / root.value)}`,
  });
}

export class Stacks {
  #onCpu = timeGraph('On CPU', 'No sample fell here.');
  #offCpu = timeGraph('Off CPU', 'No wait within a turn was seen here.');
  #scope = h('span.faint');
  #detail = keptChoice('Callers', CALLERS, () => this.#draw());
  #timeline;
  /** @type {Slice[]} */
  #slices = [];

  /** @param {Timeline} timeline */
  constructor(timeline) {
    const search = searchBox('find', 'Search the flame graphs', (term) => [this.#onCpu, this.#offCpu].map((one) => one.search(term)));
    this.#timeline = timeline;
    this.element = h(
      'section.panel.stacks',
      h(
        'header',
        h('h2', 'Flame graphs', this.#scope),
        h('div.legend', ...ORIGINS.map(([key, text]) => h('span', swatch(`--frame-${key}`), text))),
        this.#detail,
        search,
      ),
      this.#onCpu.element,
      this.#offCpu.element,
    );
  }

  /**
   * @param {Slice[]} slices
   * @param {string} scope what they are of
   */
  show(slices, scope) {
    this.#slices = slices;
    fill(this.#scope, scope);
    this.#draw();
  }

  #draw() {
    for (const graph of [this.#onCpu, this.#offCpu]) {
      const slices = this.#slices.filter(({ offCpu }) => offCpu === (graph === this.#offCpu));
      const root = callTree(this.#timeline, slices, DETAILS[this.#detail.selectedIndex]);
      graph.show(root, format.duration(root.value), (isWanted) =>
        msUnder(this.#timeline, slices, isWanted),
      );
    }
  }
}
