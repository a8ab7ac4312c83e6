// Numbers and names as people read them, in the forms of the text report.

// Making one is slow, and toLocaleString() does it at each call.
const [wholes, tenths] = [0, 1].map(
  (maximumFractionDigits) => new Intl.NumberFormat('en-US', { maximumFractionDigits }),
);

const [days, moments, zonedMoments] = /** @type {const} */ ([undefined, 'medium', 'long']).map(
  (timeStyle) => new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle }),
);

/** @import { LoopId, Place } from './types.js' */

/** The distances between the ticks of a time axis that read well. */
export const TIME_STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1000, 60_000].flatMap((unitMs) => [1, 2, 5, 10, 15, 30].map((count) => count * unitMs)),
  ...[1, 2, 3, 6, 12, 24, 48, 7 * 24, 28 * 24].map((hours) => hours * 3_600_000),
];

/**
 * Shows control characters as escapes, so that none hides text or turns a line around.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code.padStart(4, '0')}` : `\\x${code.padStart(2, '0')}`;
  });
}

/** @param {number} value */
export function count(value) {
  return (value < 9.95 ? tenths : wholes).format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (ms > 0 && ms < 0.9995) return `${Math.round(ms * 1000)} µs`;
  if (ms < 999.5) return `${count(ms)} ms`;
  if (ms < 99_950) return `${(ms / 1000).toPrecision(3)} s`;
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1024;
  return `${count(value)} ${units[unit]}`;
}

/** @param {number} value */
export function percent(value) {
  return value > 0 && value < 0.05 ? '<0.1%' : `${count(value)}%`;
}

/**
 * @param {number} value
 * @param {string} unit of a lane or a metric
 */
export function figure(value, unit) {
  if (unit === '%') return percent(value);
  if (unit === 'ms') return duration(value);
  return unit.startsWith('B') ? bytes(value) + unit.slice(1) : count(value) + unit;
}

/**
 * In the reader's zone.
 * @param {number} wallMs
 * @param {boolean} withMs
 */
export function timeOfDay(wallMs, withMs = true) {
  const date = new Date(wallMs);
  const time = date.toTimeString().slice(0, 8);
  return withMs ? `${time}.${String(date.getMilliseconds()).padStart(3, '0')}` : time;
}

/** @param {number} fromMs @param {number} toMs */
export const dayRange = (fromMs, toMs = fromMs) => days.formatRange(fromMs, toMs);

/** The date and the time, in the reader's zone. @param {number} wallMs */
export const moment = (wallMs) => moments.format(wallMs);

/** Likewise, with the zone's name. @param {number} wallMs */
export const zonedMoment = (wallMs) => zonedMoments.format(wallMs);

/** @param {Place} place */
export function location({ url, lineNumber }) {
  return lineNumber ? `${url}:${lineNumber}` : url;
}

/** @param {string} path */
export function fileName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** @param {Place} place */
export const shortLocation = (place) => fileName(location(place));

/** @param {LoopId} loop */
export function loopName({ pid, tid, role }) {
  return role === 'worker' ? `pid ${pidName(pid)}, worker ${tid % ID_CNT}` : `pid ${pidName(pid)}`;
}

/** How many ids a kernel can give. Each reuse of one adds this, as in analysis/loop_id.h. */
export const ID_CNT = 2 ** 22;

/** @param {number} pid */
export function pidName(pid) {
  return pid < ID_CNT ? `${pid}` : `${pid % ID_CNT}#${Math.floor(pid / ID_CNT) + 1}`;
}

/**
 * A trace of the SDK's has no method.
 * @param {string | null} method
 * @param {string} path or route
 */
export function requestName(method, path) {
  return method ? `${method} ${path}` : path;
}

const UNIT_NOUNS = { graphql: 'GraphQL', grpc: 'gRPC method', 'socket.io': 'socket.io event', bullmq: 'BullMQ job' };

/**
 * A route with its unit of work, or either alone.
 * @param {import('./types.js').Work} work
 */
export function workName({ method, route, unit }) {
  const request = requestName(method, route);
  if (!unit) return request;
  const words = `${UNIT_NOUNS[unit.kind]} ${unit.name}${unit.field ? `, field ${unit.field}` : ''}`;
  return request === unit.name ? words : `${request} (${words})`;
}
