// The first screen: what blocked the loop, where, and what to do. The words are the report's.

import { button, figureList, h } from './dom.js';
import * as format from './format.js';
import { advice, caveats, notice, prose } from './prose.js';
import { rulesView } from './rules.js';
import { asyncCallersLine, causeLabel, culpritBlock } from './stall.js';
import { addDestination, amendView, currentView, followView } from './view.js';

/** @import { Finding, Report, Stall, Timeline } from './types.js' */

const SHOWN_FINDINGS = 3;
/** A finding keeps no more routes than this. */
const KEPT_ROUTES = 3;
const OMITTED_NOUNS = {
  findings: 'finding',
  wakeDelays: 'wake delay',
  loops: 'loop',
  warnings: 'warning',
  resonances: 'resonance',
};

/** The tone and the label of each state. @type {Record<string, [string, string]>} */
export const STATES = {
  crashed: ['bad', 'Crashed. '],
  stuck: ['bad', 'Stuck. '],
  blocked: ['bad', 'Blocked. '],
  'pool-full': ['warn', 'Pool full. '],
  delayed: ['warn', 'Delayed. '],
  'workers-only': ['warn', 'Workers only. '],
  degraded: ['bad', 'Degraded. '],
  unsure: ['warn', 'Unsure. '],
  healthy: ['good', 'Healthy. '],
  'no-data': ['warn', 'No data. '],
};

/** @param {string} state */
export function stateLabel(state) {
  const [tone, label] = STATES[state];
  return h(`span.${tone}`, label);
}

/**
 * Of the loop that the first finding is about.
 * @param {Report} report
 */
function keyFigures({ loops, blockingPatterns }) {
  const loop = loops.find(({ tid }) => tid === blockingPatterns[0]?.tid) ?? loops[0];
  if (!loop) return null;
  /** @param {number} ms */
  const share = (ms) => format.percent(loop.watchedMs && (100 * ms) / loop.watchedMs);
  return figureList({
    loop: loops.length > 1 && format.loopName(loop),
    stalled: share(loop.stalledMs),
    busy: format.percent(100 * loop.utilization),
    'turn, p99': loop.turns.p99Ms && format.duration(loop.turns.p99Ms),
    'in GC': share(loop.gc.totalMs),
    heap: loop.heap.usedBytes && format.bytes(loop.heap.usedBytes),
  });
}

/** Names a finding of one report in an address. @param {Finding} finding */
export function findingKey({ type, tid, culprit, method, route }) {
  return [type, tid, culprit && format.shortLocation(culprit), method, route].filter(Boolean).join(' ');
}

/** The target's own texts, which the report's sentences may quote. @param {Finding} finding */
const quotedBy = ({ evidence = {}, culprit }) => [...Object.values(evidence), culprit?.functionName];

/** @param {Finding} finding */
function guiltyRoutes({ routes = [], count = 0 }) {
  const names = routes.map((route) => {
    const { stalls, inferredStalls } = route;
    const share = stalls > 0 && count > 1 ? ` in ${format.count(stalls)} of ${format.count(count)}` : '';
    return format.workName(route) + share + (2 * inferredStalls > stalls ? ' (inferred)' : '');
  });
  const named = routes.reduce((total, { stalls }) => total + stalls, 0);
  if (routes.length === KEPT_ROUTES && (!named || named < count)) names.push('and maybe others');
  return names.length > 0 && h('p.guilty', h('b', 'For '), names.join(', '));
}

/**
 * @param {Report} report
 * @param {Finding} finding or an advisory, which has no severity
 * @param {((stall: Stall) => void) | undefined} onStall
 */
function findingCard(report, finding, onStall) {
  const stall = report.stalls.find(({ id }) => id === finding.worstStallId);
  return h(
    'article.panel.finding',
    h(
      'header',
      h('h2', causeLabel(finding.type)),
      h(`span.tag.${finding.severity ?? 'low'}`, finding.severity ?? 'advisory: no stall'),
      report.loops.length > 1 && finding.tid > 0 && h('span.faint', format.loopName(finding)),
      stall && onStall && button(() => onStall(stall), 'Show the worst'),
    ),
    culpritBlock(finding.culprit),
    asyncCallersLine(finding),
    guiltyRoutes(finding),
    h('p', ...prose(finding.message.replace(/^the /, 'The '), quotedBy(finding))),
    advice(finding.suggestion),
  );
}

/** @param {Report} report */
function resonanceNotes({ resonances }) {
  return resonances.map(({ leader, follower, message }) =>
    h(
      'p.panel.resonance',
      h('span.tag.medium', 'correlation'),
      h('b', ` ${leader} → ${follower} `),
      ...prose(message),
    ),
  );
}

const EXITS_NAMED_MAX = 3;

/**
 * What weakens the result.
 * @param {Report} report
 * @param {Timeline | undefined} timeline
 */
function weaknesses({ engineLimits, warnings, quality, omitted, targets }, timeline) {
  const gone = targets.filter(({ exited }) => exited);
  return caveats([
    gone.length > EXITS_NAMED_MAX
      ? `${gone.length} processes exited during the run.`
      : gone.map(({ pid }) => `Process ${format.pidName(pid)} exited during the run.`).join(' '),
    engineLimits,
    ...warnings,
    quality.lostEvents && `${format.counted(quality.lostEvents, 'event')} lost.`,
    quality.unnamedJsFrames > quality.jsFrames / 100 &&
      `${format.percent((100 * quality.unnamedJsFrames) / quality.jsFrames)} of the JavaScript frames could not be named.`,
    omitted.stalls &&
      `The timeline leaves out the ${format.count(omitted.stalls)} shortest stalls.`,
    ...Object.entries(OMITTED_NOUNS).map(
      ([key, noun]) => omitted[key] && `${format.counted(omitted[key], noun)} did not fit in the report.`,
    ),
    timeline?.grainMs &&
      `Outside stalls, stacks were thinned to one of each kind in ${format.duration(timeline.grainMs)}. Report on a shorter time for all of them.`,
    timeline?.loopsOmitted &&
      `The timeline leaves out ${format.counted(timeline.loopsOmitted, 'loop')}.`,
    timeline?.lanesOmitted && 'Some resource lanes did not fit. Watch fewer processes for all.',
  ]);
}

/**
 * @param {Report} report
 * @param {{ timeline?: Timeline, onStall?: (stall: Stall) => void }} context
 */
export function verdict(report, { timeline, onStall }) {
  const findings = report.blockingPatterns.filter(({ type }) => type !== 'healthy');
  const healthy = report.blockingPatterns.find(({ type }) => type === 'healthy');
  const all = [...findings, ...report.advisories];
  const cards = all.map((one) => findingCard(report, one, onStall));
  const rest = cards.slice(SHOWN_FINDINGS);
  const linkedCard = () => cards[all.findIndex((one) => findingKey(one) === currentView().finding)];
  const more = /** @type {HTMLDetailsElement} */ (
    h('details', h('summary', `${format.count(rest.length)} more`), h('div.findings', ...rest))
  );
  more.addEventListener('toggle', () => amendView({ more: more.open && 'findings' }));
  followView((view) => (more.open = Boolean(view.more) || rest.includes(linkedCard())));
  addDestination('finding', linkedCard);
  const headline = h('h1', stateLabel(report.state), ...prose(report.headline, all.flatMap(quotedBy)));
  return h(
    'section.verdict',
    h('div.headline', headline, keyFigures(report)),
    report.remarks.length > 0 && h('p.warn', ...notice(report.remarks.join(' '))),
    rulesView(report.rules),
    healthy && h('p.faint', ...prose(healthy.suggestion)),
    all.length > 0 && h('div.findings', ...cards.slice(0, SHOWN_FINDINGS)),
    rest.length > 0 && more,
    ...resonanceNotes(report),
    weaknesses(report, timeline),
  );
}
