// Asks the server. The token is kept for this origin only: a cookie would go to every port.

import { legend } from '../../report/html/web/theme.js';

/** @import { Listing } from './served.js' */
/** @typedef {Record<string, string | number | false | null | undefined>} Query */

const UNAUTHORIZED = 401;
const BUSY_POLL_MS = 400;
const IDLE_POLL_MS = 3000;
// A proxy may put several servers under one origin.
const TOKEN_KEY = `token ${new URL('.', location.href).pathname}`;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.wantsToken = status === UNAUTHORIZED;
  }
}

/** @param {string} token */
export function keepToken(token) {
  localStorage.setItem(TOKEN_KEY, token.replace(/[^!-~]/g, ''));
}

/** Takes a token out of the address, so that links can be shared without it. */
export function adoptToken() {
  const token = location.hash.match(/^#token=(.*)/)?.[1];
  if (token === undefined) return;
  keepToken(token);
  history.replaceState(null, '', location.pathname + location.search);
}

/**
 * Relative, so that a proxy may add a prefix.
 * @param {string} path
 * @param {Query} query what is empty is left out
 */
export function address(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : []));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** A proxy words its own errors as a page. @param {Response} response */
async function complaintOf(response) {
  if (!response.headers.get('Content-Type')?.includes('html')) return response.text();
  const status = `${response.status} ${response.statusText}`.trim();
  return `a proxy answered with ${status}; check that \`loopscope serve\` still runs, and the proxy's log`;
}

/**
 * @param {string} what
 * @param {Query} query
 * @returns {Promise<any>}
 */
export async function ask(what, query) {
  const token = localStorage.getItem(TOKEN_KEY);
  const response = await fetch(address(`api/${what}`, query), {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
  }).catch(() => {
    throw new Error('the server does not answer; check that `loopscope serve` still runs');
  });
  if (!response.ok) throw new Refusal(response.status, await complaintOf(response));
  return response.json();
}

/** @param {Listing} listing */
export const isSettled = ({ partial, unread, recordings }) =>
  !partial && !unread && recordings.every((one) => one.summary);

/**
 * Tells of the listing, and of each change while the page is in sight. Gives a function that stops.
 * @param {Query} query
 * @param {(listing: Listing) => void} onListing
 * @param {(error: unknown) => void} onError
 */
export function followListing(query, onListing, onError) {
  let known = '';
  let stopped = false;
  const poll = async (evenIfHidden = false) => {
    let pauseMs = IDLE_POLL_MS;
    if (stopped) return;
    try {
      if (evenIfHidden || !document.hidden) {
        const listing = await ask('recordings', query);
        Object.assign(legend, listing.legend);
        const text = JSON.stringify(listing);
        if (text !== known && !stopped) onListing(listing);
        known = text;
        if (!isSettled(listing)) pauseMs = BUSY_POLL_MS;
      }
    } catch (error) {
      known = '';
      if (!stopped) onError(error);
      if (error instanceof Refusal && error.wantsToken) return;
    }
    setTimeout(poll, pauseMs);
  };
  poll(true);
  return () => void (stopped = true);
}
