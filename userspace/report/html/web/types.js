// What the page is given. The report and the comparison are those of docs/reference/json.md and
// docs/reference/comparison.md, of which only the fields in use are listed. The timeline is written
// by report/json/timeline.c.

/**
 * @typedef {{ functionName: string, url: string, lineNumber: number }} Place
 * @typedef {Place & { kind: string, package?: string, source?: string, beganWork?: boolean }} Frame
 * @typedef {{ pid: number, tid: number, role: string }} LoopId
 * @typedef {{ startMs: number, durationMs: number }} Span
 * @typedef {{ from: number, to: number }} Range In milliseconds on the common clock.
 */

/**
 * @typedef {LoopId & Span & {
 *   id: number, cause: string, culprit: Frame | null, stack: Frame[], asyncStack: Frame[], ongoing: boolean,
 *   startedBeforeAttach: boolean, endedByExit: boolean, uncertaintyMs: number, wakeDelayMs: number, lostEvents: number,
 *   breakdown: Record<string, number>, evidence: Record<string, unknown>,
 *   request?: (Work & { path: string, inferred: boolean }) | null, heldUp?: { count: number },
 * }} Stall
 * @typedef {LoopId & {
 *   type: string, message: string, suggestion: string, culprit?: Frame | null,
 *   severity?: string, ongoing?: boolean, totalMs?: number, count?: number,
 *   worstStallId?: number | null, asyncStack?: Frame[], evidence?: Record<string, unknown>,
 *   routes?: (Work & { stalls: number, inferredStalls: number })[],
 * } & Partial<RouteName>} Finding That of a route is of no loop.
 * @typedef {LoopId & {
 *   watchedMs: number, utilization: number, stallCount: number, stalledMs: number,
 *   turns: { p99Ms: number }, heap: { usedBytes: number | null },
 *   gc: { exact: boolean, totalMs: number, pauses: (Span & { kind: string })[] },
 * }} Loop
 * @typedef {Record<'count' | 'errors' | 'totalMs' | 'worstMs', number> & {
 *   type: string, protocol?: string, method?: string, target: string, caller: Frame | null,
 * }} SlowIOTarget
 * @typedef {{ rule: string, outcome: string, message: string }} RuleResult
 * @typedef {{ leader: string, follower: string, message: string }} Resonance
 */

/**
 * @typedef {{ method: string | null, route: string }} RouteName
 * @typedef {RouteName & {
 *   unit: { kind: 'graphql' | 'grpc' | 'socket.io' | 'bullmq', name: string, field: string | null } | null,
 * }} Work
 * @typedef {Record<'p50Ms' | 'p95Ms' | 'p99Ms', number | null>} Percentiles Null with no answer.
 * @typedef {RouteName & Record<
 *   'count' | 'failed' | 'unanswered' | 'maxMs' | 'causedStalls', number
 * > & Percentiles} Route
 * @typedef {Record<
 *   'cpuMs' | 'gcMs' | 'ioWaitMs' | 'lockWaitMs' | 'otherWaitMs' | 'estimatedAllocatedBytes', number
 * >} Cost
 * @typedef {Span & {
 *   name: string, depth: number, failed: boolean, unfinished: boolean, incomplete: boolean,
 *   own: Cost, total: Cost,
 * }} TraceSpan
 * @typedef {Span & {
 *   kind: string, inferred: boolean, stallId?: number, what?: string, mayBeOwn?: boolean,
 * }} RequestPart
 * @typedef {Record<'count' | 'failed' | 'totalMs', number> & {
 *   protocol: string, target: string, statement: string, caller: Frame | null,
 * }} Calls
 * @typedef {Calls & Span & Record<'poolWaitMs' | 'unanswered', number>} RequestCalls
 * @typedef {Calls & { maxMs: number }} CallSummary
 * @typedef {Span & RouteName & {
 *   traceId: string, sdkTraceId?: string, requestId?: string, path: string, status: number | null,
 *   grpcStatus?: number,
 *   outcome: string, failed: boolean, verdict: string, causedStalls: number[], waitedBehind: number[],
 *   mayHaveCaused: number[], parts: RequestPart[], spans: TraceSpan[], calls: RequestCalls[],
 * }} Request
 * @typedef {Record<
 *   'count' | 'failed' | 'heldUp' | 'slowMs' | 'lost' | 'malformed' | 'upgrades' | 'http2Connections',
 *   number
 * > & { spans: Record<'unfinished' | 'orphans' | 'overLimit' | 'lostRecords', number> }} RequestTotals
 */

/**
 * @typedef {object} Report
 * @property {string} state
 * @property {string} headline
 * @property {string[]} remarks
 * @property {RuleResult[]} [rules]
 * @property {string} engine
 * @property {string | null} engineLimits
 * @property {{ name: string }} [service]
 * @property {{ pid: number, nodeVersion: string | null, title: string | null, exited: boolean }[]} targets
 * @property {Span & { wallStart: string }} window
 * @property {Stall[]} stalls
 * @property {(LoopId & Span & { cause: string })[]} wakeDelays
 * @property {Finding[]} blockingPatterns
 * @property {Finding[]} advisories
 * @property {Resonance[]} resonances
 * @property {Loop[]} loops
 * @property {(LoopId & Span)[]} [ownPauses]
 * @property {import('./growth.js').Memory} memory
 * @property {RequestTotals} [requestTotals]
 * @property {Route[]} [routes]
 * @property {Request[]} [requests]
 * @property {CallSummary[]} [calls]
 * @property {SlowIOTarget[]} [slowIOTargets]
 * @property {Record<string, number>} omitted
 * @property {Record<'blindMs' | 'lostEvents' | 'jsFrames' | 'unnamedJsFrames', number> & {
 *   recordingGap: string | null,
 * }} quality
 * @property {string[]} warnings
 */

/**
 * @typedef {object} Lane
 * @property {string} title
 * @property {string} unit
 * @property {string} source
 * @property {string} owner the source, and which one
 * @property {number} pid 0 for the host
 * @property {number} tid 0 unless it is of one loop
 * @property {(number | null)[]} values one for each step
 */

/** @typedef {LoopId & { startMs: number, endMs: number | null, slices: number[][] }} TimelineLoop */

/**
 * A slice is [its end in µs after the end of the one before, its length in µs, its node, an index
 * into `parts`, 1 if it is off CPU, 1 if it is in a stall].
 * @typedef {object} Timeline
 * @property {number} startMs
 * @property {number} grainMs within which slices were merged; 0 if none were
 * @property {string[]} parts the keys of a stall's breakdown
 * @property {(Place & { origin: string })[]} functions
 * @property {number[]} nodes the parent and the function of each in turn; the first is the root
 * @property {TimelineLoop[]} loops
 * @property {(Span & { tid: number })[]} blind of one loop, or of all if `tid` is 0
 * @property {number} loopsOmitted
 * @property {number} stepMs
 * @property {Lane[]} lanes
 * @property {boolean} lanesOmitted
 */

/**
 * @typedef {{ label: string, engine: string, durationMs: number }} Run
 * @typedef {{ percentage: number, stack: Place[] } | null} FunctionSide
 * @typedef {{ type: string, functionName: string, location: string } & Partial<RouteName>} Pattern
 * @typedef {(Percentiles & { failed: number, unanswered: number }) | null} RouteSide
 * @typedef {object} Comparison
 * @property {string} outcome
 * @property {Run} before
 * @property {Run} after
 * @property {Record<string, {
 *   title: string, unit: string, before: number | null, after: number | null, status: string,
 * }>} metrics
 * @property {Record<'newIssues' | 'resolved' | 'persistent' | 'unknown', Pattern[]>} patterns
 * @property {(Place & { status: string, before: FunctionSide, after: FunctionSide })[]} functions
 * @property {{
 *   method: string | null, route: string, status: string, before: RouteSide, after: RouteSide,
 * }[]} routes
 * @property {string[]} caveats
 */

/**
 * @typedef {{
 *   legend: Legend, version: string, report?: Report, timeline?: Timeline, comparison?: Comparison,
 *   baseline?: Timeline, allocations?: import('./allocations.js').AllocationStacks, rules?: RuleResult[],
 * }} PageData
 */
/** @typedef {{ colours: Record<string, string>, units: Record<string, string> }} Legend */

export {};
