// Builds elements. Strings only ever become text nodes and attribute values, never markup.

import { focusOn } from './focus.js';
import { count, visible } from './format.js';

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {Child[]} children */
const nodesOf = (children) =>
  children.flatMap((child) => (child ? [typeof child === 'string' ? visible(child) : child] : []));

/**
 * @param {string} selector a tag and its classes, as in "p.note.faint"
 * @param {...Child} children
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...nodesOf(children));
  return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string>} attributes
 */
export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes))
    element.setAttribute(name, visible(value));
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodesOf(children));
}

/**
 * @param {() => void} onClick
 * @param {...Child} children
 */
export function button(onClick, ...children) {
  const element = h('button', ...children);
  element.addEventListener('click', onClick);
  return element;
}

/**
 * @param {string} label
 * @param {string[]} options
 * @param {(index: number) => void} onChange
 */
export function choice(label, options, onChange) {
  const select = /** @type {HTMLSelectElement} */ (
    h('select', ...options.map((text) => h('option', text)))
  );
  select.addEventListener('change', () => onChange(select.selectedIndex));
  return withAttributes(select, { 'aria-label': label });
}

/** @param {string} colour the name of a custom property */
export function swatch(colour) {
  const element = h('span.swatch');
  element.style.background = `var(${colour})`;
  return element;
}

/**
 * Runs the action of each key that is pressed within the element.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/**
 * Calls back once the element has a width, and whenever that changes.
 * @param {Element} element
 * @param {(width: number) => void} onWidth
 */
export function watchWidth(element, onWidth) {
  let known = 0;
  new ResizeObserver(() => {
    const width = element.clientWidth;
    if (width && width !== known) requestAnimationFrame(() => onWidth(width));
    known = width;
  }).observe(element);
}

/**
 * @param {string} label
 * @param {Record<string, string>} attributes
 */
export function input(label, attributes) {
  return /** @type {HTMLInputElement} */ (
    withAttributes(h('input'), { 'aria-label': label, ...attributes })
  );
}

/** @param {Record<string, string | false | 0 | null>} figures of which the empty are left out */
export function figureList(figures) {
  const items = Object.entries(figures).map(([name, text]) => (text ? h('div', h('dt', name), h('dd', text)) : null));
  return h('dl.figures', ...items);
}

/**
 * The first items, and a button that counts the others and puts them in its own place.
 * @template T
 * @param {T[]} items
 * @param {number} shownCount
 * @param {(item: T) => HTMLElement} view
 * @param {(more: HTMLElement) => HTMLElement} wrap makes the button fit among the items
 */
export function firstOf(items, shownCount, view, wrap = (more) => more) {
  const rest = items.slice(shownCount);
  const showRest = () => {
    const elements = rest.map(view);
    more.replaceWith(...elements);
    focusOn(elements[0]);
  };
  const more = wrap(withAttributes(button(showRest, `Show ${count(rest.length)} more`), { class: 'more' }));
  return [...items.slice(0, shownCount).map(view), ...(rest.length ? [more] : [])];
}
