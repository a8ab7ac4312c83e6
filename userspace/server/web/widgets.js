// The small parts that the server's pages share.

import { listContents } from '../../report/html/web/contents.js';
import { button, fill, h, input, withAttributes } from '../../report/html/web/dom.js';
import { notice } from '../../report/html/web/prose.js';
import { arrive } from '../../report/html/web/view.js';
import { Refusal, address, keepToken } from './api.js';

/** @import { Child } from '../../report/html/web/dom.js' */
/** @import { Query } from './api.js' */

export const CLOCKS_NOTE =
  'Hosts are lined up by their wall-clock anchors, so times of different hosts agree only as well as their clocks do.';

/**
 * @param {string} path
 * @param {Query} query
 * @param {...Child} children
 */
export function link(path, query, ...children) {
  return withAttributes(h('a', ...children), { href: address(path, query) });
}

/**
 * @param {HTMLInputElement} field
 * @param {string} action
 * @param {(text: string) => void} onSubmit
 */
export function oneFieldForm(field, action, onSubmit) {
  const form = h(
    'form.controls',
    field,
    button(() => {}, action),
  );
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    if (field.value.trim()) onSubmit(field.value.trim());
  });
  return form;
}

/** @param {string} text one of the server's messages */
export const sentence = (text) => notice(`${text.trim().replace(/^./, (first) => first.toUpperCase())}.`);

/** @param {unknown} error */
export function failure(error) {
  const asksForToken =
    error instanceof Refusal &&
    error.wantsToken &&
    oneFieldForm(input('Token', { type: 'password', placeholder: 'Token' }), 'Open', (token) => {
      keepToken(token);
      location.reload();
    });
  const message = error instanceof Error ? error.message : String(error);
  return withAttributes(h('div.panel.failure', h('p', ...sentence(message)), asksForToken), {
    role: 'alert',
  });
}

/**
 * Holds the place of what the server is still reading.
 * @param {Promise<Child[]>} content
 */
export function awaited(content) {
  const element = h('div.stack', h('p.faint', 'Reading…'));
  element.ariaBusy = 'true';
  content
    .catch((error) => [failure(error)])
    .then((children) => {
      fill(element, ...children);
      listContents();
      element.ariaBusy = 'false';
      arrive();
    });
  return element;
}
