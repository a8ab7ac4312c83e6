// Thousands of short callbacks fall due in one turn; with "digest", one long one among them.
'use strict';

const { beginSpan, calibrate, onGo } = require('../../support/program');

const CALLBACKS = 5000;
let level = 1;

function notifyFollower(steps) {
  for (let i = 0; i < steps; i++) level = Math.sqrt(level + i);
}

function updateBadge(steps) {
  for (let i = 0; i < steps; i++) level = Math.sqrt(level + 2 * i);
}

function refreshFeed(steps) {
  for (let i = 0; i < steps; i++) level = Math.sqrt(level + 3 * i);
}

function countView(steps) {
  for (let i = 0; i < steps; i++) level = Math.sqrt(level + 4 * i);
}

function composeDigest(steps) {
  for (let i = 0; i < steps; i++) level = Math.sqrt(level + 5 * i); // guilty
}

const handlers = [notifyFollower, updateBadge, refreshFeed, countView];
const withDigest = process.argv[2] === 'digest';
const totalSteps = calibrate(composeDigest);
const stepsEach = Math.ceil(totalSteps / CALLBACKS / (withDigest ? 8 : 1));

onGo(async () => {
  const endSpan = beginSpan();
  for (let i = 0; i < CALLBACKS; i++) {
    setImmediate(handlers[i % handlers.length], stepsEach);
    if (withDigest && i === CALLBACKS / 2) setImmediate(composeDigest, totalSteps);
  }
  await new Promise(setImmediate);
  endSpan();
});
