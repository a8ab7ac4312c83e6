// An HTTPS server with a throw-away certificate, for which it needs the openssl command.
'use strict';

const { execFileSync } = require('node:child_process');
const https = require('node:https');

const { announce } = require('../../support/program');

const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -days 1 -subj /CN=test';
const pem = execFileSync('openssl', request.split(' '), { stdio: ['ignore', 'pipe', 'ignore'] });

https.createServer({ key: pem, cert: pem }, (_, response) => response.end('ok')).listen(8443, '127.0.0.1', () => announce());
process.stdin.on('end', () => process.exit()).resume();
