// The report's sentences, which are written for a terminal, as a page shows them.

import { h } from './dom.js';
import * as format from './format.js';

/** @import { Child } from './dom.js' */

// Only around whole words, since a name or a pattern of the target's may have backticks of its own.
const CODE = /(?<=^|[\s(])`([^`]+)`(?=$|[\s.,;:)'])/;
const ZONED_TIME = /(?<=^|\s)(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.\d+)?(?:Z|([+-]\d\d)(\d\d))(?=$|[\s.,;])/g;

/**
 * Shows what is between backticks as code.
 * @param {string} text
 * @param {unknown[]} quoted texts of the target's that it may hold, whose backticks stay
 * @returns {Child[]}
 */
export function prose(text, quoted = []) {
  const kept = quoted.find((one) => typeof one === 'string' && one.includes('`') && text.includes(one));
  if (typeof kept === 'string') return text.split(kept).flatMap((piece, i) => [i > 0 && kept, ...prose(piece, quoted)]);
  return text.split(CODE).map((piece, i) => (i % 2 ? h('code.quoted', piece) : piece));
}

/**
 * A warning or an error. Its times move into the reader's zone, in which the rest of the page is.
 * @param {string} text
 */
export function notice(text) {
  const local = text.replace(ZONED_TIME, (whole, day, time, hours = '+00', minutes = '00') => {
    const wallMs = Date.parse(`${day}T${time}${hours}:${minutes}`);
    return Number.isNaN(wallMs) ? whole : format.moment(wallMs);
  });
  return prose(local);
}

/** @param {(string | false | 0 | null | undefined)[]} notes of which the empty are left out */
export function caveats(notes) {
  const items = notes.flatMap((note) => (note ? [h('li', ...notice(note))] : []));
  return items.length > 0 && h('ul.caveats', ...items);
}

/** @param {string} suggestion */
export const advice = (suggestion) => h('p.advice', h('b', 'Fix '), ...prose(suggestion));
