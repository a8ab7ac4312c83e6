// Starts a worker on "go", which then stalls again and again.
'use strict';

const { Worker, isMainThread } = require('node:worker_threads');

const { onGo, repeat } = require('../../support/program');

const STALL_MS = 80;
const PERIOD_MS = 300;

if (isMainThread) onGo(() => void new Worker(__filename));
else setInterval(() => repeat(() => Math.random(), STALL_MS), PERIOD_MS);
