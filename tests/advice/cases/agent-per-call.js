// Needs the openssl command, for a throw-away certificate.
// Expected: crypto-heavy (TLS contexts and handshakes), on behalf of charge, at the marked line.
// Advice must say: a new connection is made for each call; share one keep-alive agent.
'use strict';

const { stallOnGo } = require('../../support/program');

const { fork, execFileSync } = require('node:child_process');
const https = require('node:https');

function main({ port, ca }) {
  function charge() {
    const agent = new https.Agent({ keepAlive: true, ca });
    https.get({ host: '127.0.0.1', port, path: '/charge', agent }, (res) => res.resume().on('end', () => agent.destroy())); // guilty
  }
  charge();
  stallOnGo(() => { for (let i = 0; i < 150; i++) charge(); });
}

if (process.argv[2] === 'helper') {
  process.on('disconnect', () => process.exit(0));
  const pem = execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '-', '-days', '1',
    '-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'], { encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] });
  const ca = pem.slice(pem.indexOf('-----BEGIN CERT'));
  const server = https.createServer({ key: pem, cert: ca }, (req, res) => res.end('ok'));
  server.listen(0, '127.0.0.1', () => process.send({ port: server.address().port, ca }));
} else fork(__filename, ['helper'], { execArgv: [] }).once('message', main);
