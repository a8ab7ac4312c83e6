// Asks a diagnostic report for the C library's version. The report looks up each socket's name.
'use strict';

const net = require('node:net');

const { stallOnGo } = require('../../support/program');

function libcVersion() {
  return process.report.getReport().header.glibcVersionRuntime; // guilty
}

// An address that /etc/hosts does not answer for.
net.createServer().listen(0, '127.0.0.9', () => stallOnGo(libcVersion));
