// Chooses the build of a tool for this libc, in a process with many open connections.
'use strict';

const { once } = require('node:events');
const net = require('node:net');
const drive = require('../drive');

function libcFamily() {
  return process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl'; // guilty
}

const server = net.createServer().listen(0, '127.0.0.1', async () => {
  for (let i = 0; i < 450; i++) await once(net.connect(server.address().port, '127.0.0.1'), 'connect');
  drive(() => ['search', 'watch', 'shell', 'index', 'format', 'lint'].map((tool) => `${tool}-linux-${libcFamily()}`));
});
