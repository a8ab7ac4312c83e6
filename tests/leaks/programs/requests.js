// A debugging aid that keeps every request of a server.
'use strict';

const http = require('node:http');
const { keepCalling } = require('../pace');

globalThis.seenRequests = [];

const server = http.createServer(function handle(request, response) {
  request.trace = new Array(6000).fill(0);
  globalThis.seenRequests.push(request);
  response.end();
});
const agent = new http.Agent({ keepAlive: true, maxSockets: 2 });

server.listen(0, '127.0.0.1', () => {
  const { port } = server.address();
  keepCalling(() => http.get({ host: '127.0.0.1', port, agent }, (response) => response.resume()), 1);
});
