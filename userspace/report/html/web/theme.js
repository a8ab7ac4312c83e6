// Light or dark, and which colour stands for what. The colours themselves are in page.css.

import { button } from './dom.js';

/** The parts of a stall's breakdown. @type {Record<string, { label: string, colour: string }>} */
export const PARTS = {
  jsMs: { label: 'JavaScript', colour: '--blue' },
  nativeMs: { label: 'native code', colour: '--teal' },
  gcMs: { label: 'GC', colour: '--violet' },
  kernelMs: { label: 'kernel', colour: '--olive' },
  ioWaitMs: { label: 'waiting for I/O', colour: '--orange' },
  lockWaitMs: { label: 'waiting for a lock', colour: '--pink' },
  otherWaitMs: { label: 'other waiting', colour: '--brown' },
  runQueueMs: { label: 'waiting for a CPU', colour: '--yellow' },
  throttledMs: { label: 'throttled', colour: '--red' },
  stoppedMs: { label: 'stopped', colour: '--ink' },
  unattributedMs: { label: 'not observed', colour: '--grey' },
};

/**
 * Each cause's colour and each evidence key's unit. Filled in from the data, before it is shown.
 * @type {import('./types.js').Legend}
 */
export const legend = { colours: {}, units: {} };

/**
 * By theme and colour. Asking the browser makes it style the whole page anew.
 * @type {Record<string, string>}
 */
const resolved = {};

/** @param {string} cause */
export function causeColour(cause) {
  return legend.colours[cause] ?? '--grey';
}

/**
 * A canvas cannot use a custom property.
 * @param {string} colour
 */
export function resolve(colour) {
  const root = document.documentElement;
  const key = `${root.dataset.theme} ${colour}`;
  return (resolved[key] ??= getComputedStyle(root).getPropertyValue(colour).trim());
}

/** Follows the system, until it is pressed. The document hears of each change as "themechange". */
export function themeButton() {
  const system = matchMedia('(prefers-color-scheme: dark)');
  const { dataset } = document.documentElement;
  const element = button(() => apply(dataset.theme !== 'dark'));
  /** @param {boolean} dark */
  const apply = (dark) => {
    dataset.theme = dark ? 'dark' : 'light';
    element.textContent = dark ? 'Light' : 'Dark';
    document.dispatchEvent(new Event('themechange'));
  };
  system.addEventListener('change', () => apply(system.matches));
  apply(system.matches);
  return element;
}
