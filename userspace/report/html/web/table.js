// Tables. Where one has too little room, page.css puts each row's figures below its name.

import { firstOf, h, withAttributes } from './dom.js';

/** @param {string[]} titles those that start with "#" are of columns of numbers */
function headingRow(titles) {
  return h('tr', ...titles.map((title) => (title[0] === '#' ? h('th.number', title.slice(1)) : h('th', title))));
}

/**
 * Without the heading above it, a figure has to name its column.
 * @param {string[]} titles
 * @param {HTMLElement} row
 */
function withTitles(titles, row) {
  for (const [i, cell] of [...row.children].entries()) {
    if (titles[i]?.[0] === '#') cell.setAttribute('data-title', titles[i].slice(1));
  }
  return row;
}

/**
 * @param {string} selector
 * @param {string[]} titles those that start with "#" are of columns of numbers
 * @param {(HTMLElement | false)[]} rows a cell of free text has the class "name"
 * @param {number} shownCount a button shows the others
 */
export function table(selector, titles, rows, shownCount = Infinity) {
  const all = rows.flatMap((row) => (row ? [withTitles(titles, row)] : []));
  /** @param {HTMLElement} more */
  const moreRow = (more) => h('tr', withAttributes(h('td', more), { colspan: `${titles.length}` }));
  const body = firstOf(all, shownCount, (row) => row, moreRow);
  return h('div.scroller', h(selector, h('thead', headingRow(titles)), h('tbody', ...body)));
}
