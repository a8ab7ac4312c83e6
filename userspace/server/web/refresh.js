// Lets a page follow live recordings without taking anything out of the reader's hands.

import { fill } from '../../report/html/web/dom.js';
import { focusOn } from '../../report/html/web/focus.js';

/** @import { Child } from '../../report/html/web/dom.js' */

let isPressed = false;
/** @type {Set<() => void>} */
const waiting = new Set();

function release() {
  isPressed = false;
  // After the click that follows the release.
  setTimeout(() => [...waiting].forEach((draw) => waiting.delete(draw) && whenHandsOff(draw)));
}

// A menu or a date picker keeps the release to itself.
window.addEventListener('pointerdown', ({ button, target }) => {
  isPressed = button === 0 && !(target instanceof Element && target.closest('select, input'));
});
for (const type of ['pointerup', 'pointercancel', 'blur']) window.addEventListener(type, release);

/**
 * Draws now, or after the click or drag that is under way: those are lost if their element moves.
 * @param {() => void} draw
 */
export function whenHandsOff(draw) {
  if (isPressed) waiting.add(draw);
  else draw();
}

/**
 * @param {Node} old
 * @param {Node} next
 */
function haveSameTag(old, next) {
  if (!(old instanceof Element && next instanceof Element) || old.tagName !== next.tagName) return false;
  // The order of Tab stops is the reader's doing.
  const [a, b] = [old, next].map(({ attributes }) => [...attributes].filter(({ name }) => name !== 'tabindex'));
  return a.length === b.length && a.every(({ name, value }) => next.getAttribute(name) === value);
}

/**
 * @param {Node} parent
 * @param {Node[]} nodes
 */
function patchChildren(parent, nodes) {
  const olds = [...parent.childNodes];
  for (const [i, node] of nodes.entries()) {
    if (!olds[i]) parent.appendChild(node);
    else if (haveSameTag(olds[i], node)) patchChildren(olds[i], [...node.childNodes]);
    else if (!olds[i].isEqualNode(node)) olds[i].replaceWith(node);
  }
  for (const old of olds.slice(nodes.length)) old.remove();
}

/**
 * Like fill(), but what has not changed stays, with its scroll position and selected text. So an
 * element with a listener must have attributes that tell all that the listener depends on. If the
 * one with the focus is replaced, the one with the same `data-key` gets it.
 * @param {HTMLElement} element
 * @param {...Child} children
 */
export function update(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const next = document.createElement('div');
  const key = focused?.getAttribute('data-key');
  fill(next, ...children);
  patchChildren(element, [...next.childNodes]);
  if (key && !focused?.isConnected) focusOn(withKey(element, key) ?? element);
}

/**
 * @param {HTMLElement} element
 * @param {string} key
 */
export function withKey(element, key) {
  return /** @type {HTMLElement | null} */ (element.querySelector(`[data-key="${CSS.escape(key)}"]`));
}
