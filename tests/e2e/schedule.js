// Says which end-to-end files may run beside others. Every other file runs alone, so a new one is
// safe until it is listed here.
//
// A file must run alone if it bounds a length of time, expects an exact cause or "healthy" of a
// target that other load could hold up, looks at the whole host, or fills every core by itself.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

// The longest come first, so that none is left to run by itself at the end.
const UNTIMED = [
  'packages',
  'faults',
  'page-use',
  'runtimes',
  'heap',
  'out-of-memory',
  'pending',
  'kubernetes',
  'serve-page',
  'source-maps',
  'serve-verdict',
  'cli',
  'systemd-unit',
  'serve',
  'page',
  'page-fidelity',
  'recordings',
  'inspector-refusals',
  'agent',
  'call-counts',
  'processes',
  'missing-flags',
  'outputs',
  'builds',
  'compare',
  'blind-recordings',
  'requests-page',
  'secrets',
  'containers',
  'workers',
  'switching',
  'exits',
  'frozen-signal',
  'capabilities',
  'doctor',
  'memory-reads',
  'musl',
  'oldest-kernel',
  'service-names',
  'service-report',
  'otlp',
  'otlp-transport',
  'alerts',
  'advice-replays',
  'rules',
  'layout',
  'docs-links',
];

// These run on the CPU that the timed files leave idle. Their guests have clocks of their own.
const IDLE = ['arm64'];

const [untimedFiles, idleFiles] = [UNTIMED, IDLE].map((names) => names.map((name) => path.join(__dirname, `${name}.test.js`)));
const timedFiles = fs
  .readdirSync(__dirname)
  .map((name) => path.join(__dirname, name))
  .filter((file) => file.endsWith('.test.js') && ![...untimedFiles, ...idleFiles].includes(file));

module.exports = { idleFiles, timedFiles, untimedFiles };
