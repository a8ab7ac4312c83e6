// The row of buttons at the top that leads to each part of the page.

import { button, fill, h, withAttributes } from './dom.js';
import { jumpTo } from './focus.js';
import { stepToView } from './view.js';

/** The first of each that the page has. */
const PARTS = {
  Findings: '.verdict',
  Comparison: '.comparison',
  Growth: '.growth',
  Heap: '.census',
  Requests: '.requests',
  'Slow I/O': '.slow-io',
  Timeline: '.timeline',
  'Flame graphs': '.stacks',
  Allocation: '.allocations',
};

export const contents = withAttributes(h('nav.contents'), { 'aria-label': 'Parts of this page' });

/** Call it once the parts are in the document. */
export function listContents() {
  const buttons = Object.entries(PARTS).flatMap(([title, selector]) => {
    const part = /** @type {HTMLElement | null} */ (document.querySelector(selector));
    if (!part) return [];
    const jump = () => {
      stepToView({});
      jumpTo(part);
    };
    return [button(jump, title)];
  });
  fill(contents, ...buttons);
  contents.hidden = buttons.length < 2;
}
