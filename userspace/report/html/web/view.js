// The address holds the view: what is chosen, opened and searched for. So a copied link, a reload
// and Back all show it again.

import { choice, input } from './dom.js';
import { jumpTo } from './focus.js';

/** @typedef {Record<string, string>} View */
/** @typedef {Record<string, string | number | false | null | undefined>} ViewChange What is empty is removed. */

/** A file's query may be another's, such as the signature of a CI artifact. @type {'hash' | 'search'} */
let part = 'hash';
/** By the view's key: what shows the thing that it names. @type {Map<string, () => HTMLElement | undefined>} */
const destinations = new Map();

export function keepViewInQuery() {
  part = 'search';
}

const parameters = () => new URLSearchParams(location[part].slice(1));

/** @returns {View} */
export const currentView = () => Object.fromEntries(parameters());

/** What was changed last comes last. @param {ViewChange} change */
function addressWith(change) {
  const [address, next] = [new URL(location.href), parameters()];
  for (const [key, value] of Object.entries(change)) {
    next.delete(key);
    if (value) next.append(key, String(value));
  }
  address[part] = String(next);
  return address;
}

/** Back does not stop at this change. @param {ViewChange} change */
export function amendView(change) {
  const view = currentView();
  const isNew = Object.entries(change).some(([key, value]) => `${value || ''}` !== (view[key] ?? ''));
  if (isNew) history.replaceState(history.state, '', addressWith(change));
}

/** Back undoes this change. Call it before scrolling, so that Back scrolls back too. @param {ViewChange} change */
export function stepToView(change) {
  history.pushState(null, '', addressWith(change));
}

/**
 * Calls back now, and after Back, Forward or an edit of the address.
 * @param {(view: View) => void} show
 */
export function followView(show) {
  window.addEventListener('popstate', () => show(currentView()));
  show(currentView());
}

/**
 * @param {string} key
 * @param {() => HTMLElement | undefined} find where a link with that key leads
 */
export function addDestination(key, find) {
  destinations.set(key, find);
}

function goToDestination() {
  const keys = [...parameters().keys()].reverse();
  const destination = keys.map((key) => destinations.get(key)?.()).find(Boolean);
  if (destination) jumpTo(destination);
}

/**
 * Call it once the content is in the document. It scrolls to where the reader was, or else to what
 * the address names. The browser cannot, since the content comes after the page has loaded.
 */
export async function arrive() {
  const knownY = history.state?.scrollY;
  const remember = () => history.replaceState({ scrollY }, '');
  // Charts take their height in the frame after the one that gives them a width.
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
  if (knownY === undefined) goToDestination();
  else scrollTo(0, knownY);
  document.addEventListener('scrollend', remember);
  // A click may leave the page before a scroll has ended.
  document.addEventListener('click', remember, { capture: true });
  window.addEventListener('hashchange', () => history.state || goToDestination());
}

/**
 * A menu whose choice is in the address. `onChange` is not called for the choice that it starts with.
 * @param {string} label in lower case, it is the key
 * @param {Record<string, string>} options the text of each value; the first is the default
 * @param {() => void} onChange
 */
export function keptChoice(label, options, onChange) {
  const [key, values] = [label.toLowerCase(), Object.keys(options)];
  const indexInView = () => Math.max(values.indexOf(currentView()[key]), 0);
  const select = choice(label, Object.values(options), (index) => {
    amendView({ [key]: index > 0 && values[index] });
    onChange();
  });
  select.selectedIndex = indexInView();
  window.addEventListener('popstate', () => {
    if (select.selectedIndex === indexInView()) return;
    select.selectedIndex = indexInView();
    onChange();
  });
  return select;
}

/**
 * A search box whose text is in the address.
 * @param {string} key
 * @param {{ label: string, placeholder: string }} texts
 * @param {(term: string) => void} onSearch also called at once, if the address has a term
 */
export function keptSearch(key, { label, placeholder }, onSearch) {
  const box = input(label, { type: 'search', placeholder });
  box.addEventListener('input', () => {
    onSearch(box.value);
    amendView({ [key]: box.value });
  });
  followView(({ [key]: term = '' }) => term !== box.value && onSearch((box.value = term)));
  return box;
}
