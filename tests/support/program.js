// The target's side of the harness. It needs no other file, so it can be copied into a container.
'use strict';

const fs = require('node:fs');
const net = require('node:net');

const channelFd = process.env.TARGET_CHANNEL_FD && Number(process.env.TARGET_CHANNEL_FD);
// Long enough for the loop to sleep, so that the work has a turn to itself.
const SETTLE_MS = 10;
const CALIBRATION_MS = 25;
// An emulated machine needs longer ones.
const STALL_MS = Number(process.env.TARGET_STALL_MS ?? 250);
// A real fault has as much work to do on a busy machine, and takes longer there.
const MAKES_UP_FOR_LOAD = Boolean(process.env.TARGET_MAKES_UP_FOR_LOAD);

let spans = [];

/** CLOCK_MONOTONIC in milliseconds: the clock of a report's startMs. */
function nowMs() {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** Prints the line "NAME JSON" for the test's target.message(NAME). */
function send(name, value = {}) {
  const line = Buffer.from(`${name} ${JSON.stringify(value)}\n`);
  for (let sent = 0; sent < line.length;) {
    try {
      sent += fs.writeSync(channelFd || 1, line, sent);
    } catch (error) {
      if (error.code !== 'EAGAIN') throw error;
    }
  }
}

function announce(details) {
  send('ready', { pid: process.pid, ...details });
}

/** Starts a span of the "done" message, and gives the function that ends it. */
function beginSpan() {
  const startMs = nowMs();
  return () => spans.push({ startMs, durationMs: nowMs() - startMs });
}

/** Runs `work` as a timer's callback, and records a span until it, or its promise, is finished. */
function timed(work, delayMs = SETTLE_MS) {
  return new Promise((resolve) => {
    setTimeout(() => {
      const endSpan = beginSpan();
      const finish = () => {
        endSpan();
        resolve();
      };
      const result = work();
      if (result instanceof Promise) result.then(finish);
      else finish();
    }, delayMs);
  });
}

/**
 * Says "ready" once the loop runs. Each "go" then runs `scenario`, and is answered by "done" with
 * the spans recorded and the fields that it returned. The program ends when its input does.
 */
function onGo(scenario, details) {
  const input = channelFd ? new net.Socket({ fd: channelFd }) : process.stdin;
  input.on('end', () => process.exit());
  input.on('data', async () => {
    spans = [];
    const result = await scenario();
    // From a later turn, so that the last turn of the work is over when the test hears of it.
    setTimeout(() => send('done', { spans, ...result }), SETTLE_MS);
  });
  // An empty span first, so that compiling this file's functions is no part of a measured turn.
  timed(() => {}).then(() => setTimeout(announce, SETTLE_MS, details));
}

/** The commonest program: each "go" runs `work` once, as a timer's callback. */
function stallOnGo(work, details) {
  onGo(() => timed(work), details);
}

/** Says "blocking" with the time, for work that the test must act on before it ends. */
function sayBlocking() {
  send('blocking', { startMs: nowMs() });
}

/** How long this thread has waited for a CPU. */
function queuedMs() {
  return fs.readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[1] / 1e6;
}

/** Repeats `work` until a deadline. One round should cost far more than a look at the clock. */
function repeat(work, durationMs = STALL_MS) {
  const queuedBeforeMs = MAKES_UP_FOR_LOAD && queuedMs();
  const endMs = nowMs() + durationMs;
  let deadlineMs = endMs;
  do {
    do work();
    while (nowMs() < deadlineMs);
    if (MAKES_UP_FOR_LOAD) deadlineMs = endMs + queuedMs() - queuedBeforeMs;
  } while (nowMs() < deadlineMs);
}

/** Spends `durationMs` in turns of `turnMs` that repeat `work`, with a short sleep between. */
async function shortTurns(work, { turnMs = 6, durationMs = 1000 } = {}) {
  const deadlineMs = nowMs() + durationMs;
  while (nowMs() < deadlineMs) {
    repeat(work, turnMs);
    await new Promise((resolve) => setTimeout(resolve, 1));
  }
}

/** This thread's time on a CPU, which other load on the machine does not stretch. */
function cpuMs() {
  process.cpuUsage(); // Makes the kernel bring the figure below up to date.
  return Number.parseInt(fs.readFileSync('/proc/thread-self/schedstat', 'latin1'), 10) / 1e6;
}

function costMs(work, size) {
  const startMs = cpuMs();
  work(size);
  return cpuMs() - startMs;
}

/** The size at which `work(size)`, whose cost is linear, computes for about `targetMs` here. */
function calibrate(work, targetMs = STALL_MS) {
  let size = 1;
  // The second try sees through a one-off cost, such as compiling or loading data.
  while (costMs(work, size) < CALIBRATION_MS || costMs(work, size) < CALIBRATION_MS) size *= 2;
  return Math.ceil((size * targetMs) / Math.min(costMs(work, size), costMs(work, size)));
}

module.exports = {
  announce,
  beginSpan,
  calibrate,
  cpuMs,
  nowMs,
  onGo,
  repeat,
  sayBlocking,
  send,
  shortTurns,
  stallOnGo,
  timed,
};
