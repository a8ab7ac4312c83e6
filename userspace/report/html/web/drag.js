// A drag along a time axis. Only the pointer's x counts, wherever on the page it goes.

import { h } from './dom.js';

/** @import { Range } from './types.js' */

const LEAST_DRAG_PX = 4;

/**
 * Shows a band while the button is held. Escape gives the drag up.
 * @param {HTMLElement} element its width is the axis
 * @param {(shares: Range) => void} onDrag gets the two ends, each from 0 to 1
 */
export function onDragOver(element, onDrag) {
  element.addEventListener('mousedown', (down) => {
    if (down.button) return;
    const { left, width } = element.getBoundingClientRect();
    const band = h('div.band');
    const drag = new AbortController();
    const { signal } = drag;
    /** @param {MouseEvent} event */
    const sharesTo = ({ clientX }) => {
      const [from, to] = [Math.min(down.clientX, clientX), Math.max(down.clientX, clientX)].map(
        (x) => Math.min(Math.max((x - left) / width, 0), 1),
      );
      return (to - from) * width >= LEAST_DRAG_PX && { from, to };
    };
    /** @param {MouseEvent} event */
    const follow = (event) => {
      const shares = sharesTo(event);
      if (!shares) return band.remove();
      band.style.left = `${100 * shares.from}%`;
      band.style.width = `${100 * (shares.to - shares.from)}%`;
      element.append(band);
    };
    /** @param {MouseEvent} event */
    const end = (event) => {
      if (event.button) return;
      const shares = sharesTo(event);
      drag.abort();
      if (!shares) return;
      swallowClick();
      onDrag(shares);
    };
    signal.addEventListener('abort', () => band.remove());
    document.addEventListener('mousemove', follow, { signal });
    document.addEventListener('mouseup', end, { signal });
    document.addEventListener('keydown', ({ key }) => key === 'Escape' && drag.abort(), { signal });
    // The browser would select text, or carry off a link, and then send no mouseup.
    for (const type of ['selectstart', 'dragstart']) {
      document.addEventListener(type, (event) => event.preventDefault(), { signal });
    }
  });
}

/** A drag within one mark is also a click on it, which comes right after the mouseup. */
function swallowClick() {
  /** @param {Event} event */
  const swallow = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  window.addEventListener('click', swallow, { capture: true, once: true });
  setTimeout(() => window.removeEventListener('click', swallow, { capture: true }));
}
