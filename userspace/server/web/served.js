// What the server answers, as site/listing.c and jobs/summary.c write it.
// Times are milliseconds since 1970.

/** @import { Finding, Report } from '../../report/html/web/types.js' */

/**
 * @typedef {{ from?: number, to?: number }} WallRange Each end may be open.
 * @typedef {WallRange & { service?: string }} Scope The part of a recording that was chosen.
 * @typedef {[startMs: number, durationMs: number, cause: string, stallId: number]} Mark
 *   The id is 0 for a wake delay.
 * @typedef {Finding & {
 *   key: string, service: string | null, count: number, totalMs: number, worstMs: number,
 * }} KeyedFinding The key is the same for one fault in every instance of a service.
 */

/**
 * Of the time and service that were asked for. One with a `problem` has no field after that. The
 * figures are those of main loops.
 * @typedef {object} Summary
 * @property {string} state the report's; with a problem damaged, unreadable, empty or absent
 * @property {string} [problem]
 * @property {string} [headline]
 * @property {number} [blindMs]
 * @property {boolean} [damaged]
 * @property {string[]} [services]
 * @property {number} [fromMs]
 * @property {number} [toMs]
 * @property {number} [loopCount]
 * @property {number} [stallCount]
 * @property {number} [stalledPid] of the loop that stalled most, as are the next two
 * @property {number} [stalledMs]
 * @property {number} [watchedMs]
 * @property {number} [worstMs]
 * @property {KeyedFinding[]} [findings]
 * @property {number} [findingsOmitted]
 * @property {Mark[]} [marks]
 * @property {number} [marksOmitted] stalls and wake delays that were too short to be kept
 * @property {{ from: number, to: number }[]} [holes] of which nothing could be read
 */

/**
 * @typedef {object} Recording
 * @property {string} name
 * @property {string[]} services the first few; its summary has all
 * @property {string} host
 * @property {number} pid of its first process; 0 if unknown
 * @property {string} title
 * @property {string | null} id the same in its copies
 * @property {number} firstShard
 * @property {number} lastShard
 * @property {number} startMs 0 if unknown
 * @property {number} endMs
 * @property {boolean} ended else it may reach further
 * @property {number} bytes
 * @property {Summary | null} summary null until it has been read
 */

/**
 * @typedef {object} Listing
 * @property {string[]} services of all recordings, selected or not
 * @property {string[]} hosts
 * @property {string[]} states those of a report, worst first
 * @property {import('../../report/html/web/types.js').Legend} legend
 * @property {number} total
 * @property {Recording[]} recordings
 * @property {number} omitted selected, but too many to list
 * @property {number} nameless left out because their service or host cannot be read
 * @property {number} unread left out until it is known whether they hold the service
 * @property {boolean} partial the folder is still being looked through
 * @property {boolean} cut it holds more than is looked at
 */

/**
 * @typedef {Omit<Recording, 'summary'> & { report: Report }} Hit The report has only that trace.
 * @typedef {{ hits: Hit[], searched: number, skipped: number, cut: boolean }} TraceSearch
 */

export {};
