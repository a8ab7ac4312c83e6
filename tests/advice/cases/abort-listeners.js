// Expected: cpu-hog in EventTarget's addEventListener, called from startJob, at the marked line.
// Advice must say: each add walks all the listeners that the signal has; they are leaking; remove them, or use a signal for each job.
'use strict';

const { stallOnGo } = require('../../support/program');

const { setMaxListeners } = require('node:events');
const shutdown = new AbortController();
setMaxListeners(0, shutdown.signal);

function startJob(job) {
  shutdown.signal.addEventListener('abort', () => { job.cancelled = true; }); // guilty
  job.done = true;
}

function takeJobs(count) {
  for (let i = 0; i < count; i++) startJob({ id: i });
}

takeJobs(8000);

stallOnGo(() => takeJobs(2500));
