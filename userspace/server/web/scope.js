// The time and the service that were chosen of a recording, as an address holds them.

/** @import { Scope, WallRange } from './served.js' */
/** @typedef {'before' | 'after'} Side */

/**
 * @param {Record<string, string>} query
 * @returns {WallRange}
 */
export function rangeOf({ from, to }) {
  /** @param {string | undefined} text */
  const time = (text) => (new Date(Number(text)).getTime() > 0 ? Number(text) : undefined);
  return { from: time(from), to: time(to) };
}

/**
 * @param {Record<string, string>} query
 * @returns {Scope}
 */
export const scopeOf = (query) => ({ ...rangeOf(query), service: query.service });

/**
 * @param {Side} side of a comparison
 * @param {Record<string, string>} query
 */
export const scopeOfSide = (side, query) =>
  scopeOf({ from: query[`${side}From`], to: query[`${side}To`], service: query[`${side}Service`] });

/**
 * @param {Side} side
 * @param {string | undefined} recording
 * @param {Scope} scope
 */
export const sideQuery = (side, recording, { from, to, service }) => ({
  [side]: recording,
  [`${side}From`]: from,
  [`${side}To`]: to,
  [`${side}Service`]: service,
});
