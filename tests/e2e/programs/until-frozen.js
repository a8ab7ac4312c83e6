// Each "go" computes until the clock jumps, as it does for a process that has been frozen.
'use strict';

const { nowMs, sayBlocking, stallOnGo } = require('../../support/program');

const JUMP_MS = 900;

stallOnGo(() => {
  let beforeMs = nowMs();
  sayBlocking();
  for (let atMs = nowMs(); atMs - beforeMs < JUMP_MS; atMs = nowMs()) beforeMs = atMs;
});
