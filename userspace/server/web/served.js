// What the server answers, as listing.c, summary.c and trace_search.c write it.
// Times are milliseconds since 1970.
'use strict';

/** @import { Finding, Report } from '../../report/web/types' */

/**
 * @typedef {{ from?: number, to?: number }} WallRange Each end may be open.
 * @typedef {[startMs: number, durationMs: number, cause: string, stallId: number]} Mark
 *   The id is 0 for a wake delay.
 * @typedef {Finding & {
 *   key: string, service: string, severity: string, count: number, totalMs: number, worstMs: number,
 * }} KeyedFinding The key is the same for one fault in every instance of a service.
 */

/**
 * Of the time that was asked for. One with a `problem` has no field after that. The totals are
 * those of main loops.
 * @typedef {object} Summary
 * @property {string} state the report's, or damaged, unreadable, empty or absent
 * @property {string} [problem]
 * @property {number} [fromMs]
 * @property {number} [toMs]
 * @property {number} [stallCount]
 * @property {number} [stalledMs]
 * @property {number} [watchedMs]
 * @property {number} [worstMs]
 * @property {KeyedFinding[]} [findings]
 * @property {number} [findingsOmitted]
 * @property {Mark[]} [marks]
 * @property {{ from: number, to: number }[]} [holes] of which nothing could be read
 */

/**
 * @typedef {object} Recording
 * @property {string} name
 * @property {string[]} services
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
 * @property {number} total
 * @property {Recording[]} recordings
 * @property {number} omitted selected, but too many to list
 * @property {number} nameless left out because their service or host cannot be read
 * @property {boolean} partial the folder is still being looked through
 * @property {boolean} cut it holds more than is looked at
 */

/**
 * @typedef {Omit<Recording, 'summary'> & { report: Report }} Hit The report has only that trace.
 * @typedef {{ hits: Hit[], searched: number, skipped: number, cut: boolean }} TraceSearch
 */

module.exports = {};
