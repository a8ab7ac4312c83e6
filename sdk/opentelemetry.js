// A span processor hears of starts and ends. Switches are seen by wrapping the context manager's
// with(), through which every span becomes active; from there the recorder's hooks follow it.
'use strict';

const { recorder } = require('./recorder');

// What every copy of @opentelemetry/api 1.x agrees on, so that none has to be loaded here.
const API = Symbol.for('opentelemetry.js.api.1');
const ACTIVE_SPAN = Symbol.for('OpenTelemetry Context Key SPAN');
const STATUS_ERROR = 2;
const KIND_SERVER = 1;

const NUMBER = Symbol.for('loopscope.number');
const FIRST_NAME = Symbol('loopscope.firstName');
const FOLLOWED = Symbol.for('loopscope.followed');

function followContextManager() {
  const manager = /** @type {any} */ (globalThis)[API]?.context;
  if (!manager || manager[FOLLOWED] || !Object.isExtensible(manager)) return;
  const original = manager.with;
  manager[FOLLOWED] = true;
  manager.with = function (/** @type {any} */ context) {
    if (!recorder.isRecording()) return original.apply(this, arguments);
    const outer = recorder.enter(context?.getValue?.(ACTIVE_SPAN)?.[NUMBER] ?? 0);
    try {
      return original.apply(this, arguments);
    } finally {
      recorder.enter(outer);
    }
  };
}

/**
 * @param {any} span
 * @param {any} parentContext
 */
function onStart(span, parentContext) {
  if (!recorder.isLeased()) return;
  followContextManager();
  const parent = parentContext?.getValue(ACTIVE_SPAN);
  const isRoot = !parent || span.kind === KIND_SERVER || parent.spanContext().isRemote;
  span[FIRST_NAME] = span.name;
  span[NUMBER] = isRoot
    ? recorder.startTrace(span.spanContext().traceId, span.name)
    : recorder.startSpan(parent[NUMBER] ?? 0, span.name);
}

/** @param {any} span */
function onEnd(span) {
  if (!span[NUMBER]) return;
  // A server's span learns its route only on the way.
  const newName = span.name === span[FIRST_NAME] ? '' : span.name;
  recorder.end(span[NUMBER], span.status.code === STATUS_ERROR, newName);
}

/** @type {typeof import('./index').spanProcessor} */
function spanProcessor() {
  return { onStart, onEnd, forceFlush: async () => {}, shutdown: async () => {} };
}

module.exports = { spanProcessor };
