// Turns a timeline's slices into call trees and thread states, for any range.

/** @import { Place, Range, Timeline } from './types.js' */

/**
 * @typedef {object} Slice
 * @property {number} endMs
 * @property {number} ms
 * @property {number} node
 * @property {number} part
 * @property {boolean} offCpu
 * @property {boolean} inStall
 */

/**
 * A box of a flame graph. `value` is its width, which includes its children's.
 * @typedef {object} Call
 * @property {Place & { origin?: string }} place
 * @property {number} value
 * @property {number} before
 * @property {number} after
 * @property {Call[]} children
 * @property {Map<unknown, Call>} [byKey]
 * @property {Set<Place>} [hiddenCallers] those left out between it and its parent, in any stack
 */

/** @typedef {'app' | 'script' | 'all'} Detail */
/** @typedef {(isWanted: (place: Place) => boolean) => number} Measure The width under such places. */

/**
 * The rank of each origin. A frame hides its callers of lower rank, but never what it calls.
 * @type {Record<Detail, Record<string, number>>}
 */
const DETAILS = {
  app: { app: 2, package: 1, runtime: 1 },
  script: { app: 1, package: 1, runtime: 1 },
  all: {},
};

/**
 * @param {Timeline} timeline
 * @param {Timeline['loops'][number]} loop
 * @returns {Slice[]}
 */
export function slicesOf(timeline, loop) {
  let endUs = timeline.startMs * 1000;
  return loop.slices.map(([sinceUs, us, node, part, offCpu, inStall]) => {
    endUs += sinceUs;
    return { endMs: endUs / 1000, ms: us / 1000, node, part, offCpu: !!offCpu, inStall: !!inStall };
  });
}

/**
 * The slices of a range. One that crosses an edge is cut to it.
 * @param {Slice[]} slices
 * @param {Range} range
 */
export function slicesWithin(slices, { from, to }) {
  return slices.flatMap((slice) => {
    const ms = Math.min(slice.endMs, to) - Math.max(slice.endMs - slice.ms, from);
    return ms > 0 ? [{ ...slice, ms }] : [];
  });
}

/**
 * @param {Call['place']} place
 * @returns {Call}
 */
function newCall(place) {
  return { place, value: 0, before: 0, after: 0, children: [] };
}

export function newRoot() {
  return newCall({ functionName: 'all', url: '', lineNumber: 0 });
}

/**
 * @param {Call} parent
 * @param {unknown} key
 * @param {Call['place']} place
 */
export function childOf(parent, key, place) {
  parent.byKey ??= new Map();
  let child = parent.byKey.get(key);
  if (!child) {
    child = newCall(place);
    parent.byKey.set(key, child);
    parent.children.push(child);
  }
  return child;
}

/**
 * Gives the function that finds, or adds, the call under `root` for a node of the timeline.
 * @param {Pick<Timeline, 'nodes' | 'functions'>} timeline
 * @param {Call} root
 * @param {{ detail: Detail, keyOf?: (place: Place) => unknown }} options
 */
export function callFinder({ nodes, functions }, root, { detail, keyOf = (place) => place }) {
  const keys = functions.map(keyOf);
  const ranks = functions.map(({ origin }) => DETAILS[detail][origin] ?? 0);
  /** @type {Call[]} */
  const calls = new Array(nodes.length / 2);
  /** @type {(node: number) => Call} */
  const find = (node) => {
    if (calls[node]) return calls[node];
    const index = nodes[2 * node + 1];
    let parent = nodes[2 * node];
    const hidden = [];
    for (; parent && ranks[nodes[2 * parent + 1]] < ranks[index]; parent = nodes[2 * parent]) {
      hidden.push(functions[nodes[2 * parent + 1]]);
    }
    const call = childOf(find(parent), keys[index], functions[index]);
    for (const place of hidden) (call.hiddenCallers ??= new Set()).add(place);
    return (calls[node] = call);
  };
  calls[0] = root;
  return find;
}

/**
 * The time of the slices whose whole stack holds a wanted function, whichever callers are drawn.
 * @param {Timeline} timeline
 * @param {Slice[]} slices
 * @param {(place: Place) => boolean} isWanted
 */
export function msUnder({ nodes, functions }, slices, isWanted) {
  const wanted = functions.map(isWanted);
  /** @type {boolean[]} */
  const known = new Array(nodes.length / 2);
  /** @type {(node: number) => boolean} */
  const isUnder = (node) =>
    node > 0 && (known[node] ??= wanted[nodes[2 * node + 1]] || isUnder(nodes[2 * node]));
  return slices.reduce((sum, { node, ms }) => sum + (isUnder(node) ? ms : 0), 0);
}

/**
 * Adds to each call's own time that of its children.
 * @param {Call} call
 */
export function sumUp(call) {
  for (const child of call.children) {
    sumUp(child);
    call.value += child.value;
    call.before += child.before;
    call.after += child.after;
  }
  return call;
}

/**
 * Its values are milliseconds.
 * @param {Timeline} timeline
 * @param {Slice[]} slices
 * @param {Detail} detail
 */
export function callTree(timeline, slices, detail) {
  const root = newRoot();
  const find = callFinder(timeline, root, { detail });
  for (const { node, ms } of slices) find(node).value += ms;
  return sumUp(root);
}

/**
 * For each part, its percentage of each step from `from` on.
 * @param {Slice[]} slices
 * @param {{ from: number, stepMs: number, stepCount: number, partCount: number }} grid
 */
export function stateShares(slices, { from, stepMs, stepCount, partCount }) {
  const shares = Array.from({ length: partCount }, () => new Array(stepCount).fill(0));
  let freeMs = -Infinity;
  for (const slice of slices) {
    // A sample stands for time that may lie in several pieces, so slices are laid end to end.
    const startMs = Math.max(freeMs, slice.endMs - slice.ms);
    freeMs = startMs + slice.ms;
    const [start, end] = [(startMs - from) / stepMs, (freeMs - from) / stepMs];
    for (let step = Math.max(0, Math.floor(start)); step < Math.min(end, stepCount); step++) {
      shares[slice.part][step] += 100 * (Math.min(end, step + 1) - Math.max(start, step));
    }
  }
  return shares;
}
