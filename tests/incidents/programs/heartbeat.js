// Does next to nothing on a timer. Its spans are the times by which the timer was late.
'use strict';

const { nowMs, onGo, send } = require('../../support/program');

const BEAT_MS = 40;

function beat() {
  const dueMs = nowMs() + BEAT_MS;
  return new Promise((resolve) => {
    setTimeout(() => resolve({ startMs: dueMs, durationMs: nowMs() - dueMs }), BEAT_MS);
  });
}

onGo(async () => {
  const spans = [];
  const deadlineMs = nowMs() + 700;
  send('beating');
  while (nowMs() < deadlineMs) spans.push(await beat());
  return { spans };
});
