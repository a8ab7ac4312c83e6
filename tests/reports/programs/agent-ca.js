// Calls a service through an agent that has its own list of authorities. The peer hangs up: the cost comes before the handshake.
'use strict';

const https = require('node:https');
const net = require('node:net');
const tls = require('node:tls');
const drive = require('../drive');

const agent = new https.Agent({ ca: tls.rootCertificates.join('\n') });
const paths = Array.from({ length: 20 }, (_, id) => `/stock/${id}`);
const peer = net.createServer((socket) => socket.destroy());

function callService(path) {
  return new Promise((resolve) => {
    https.get({ host: '127.0.0.1', port: peer.address().port, path, agent }).on('error', resolve); // guilty
  });
}

peer.listen(0, '127.0.0.1', () => drive(() => Promise.all(paths.map(callService))));
