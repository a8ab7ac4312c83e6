// A service that is mostly idle: a timer each second, and whatever requests the benchmark makes.
'use strict';

const http = require('node:http');

const { announce } = require('../../support/program');

const CHORE_INTERVAL_MS = 1000;

const sessions = Array.from({ length: 100 }, (_, id) => ({ id, user: `user-${id}`, seenAt: 0 }));

setInterval(() => sessions.forEach((session) => (session.seenAt = Date.now())), CHORE_INTERVAL_MS);

const server = http.createServer((_request, response) => response.end(JSON.stringify(sessions)));
server.listen(0, '127.0.0.1', () => announce({ port: server.address().port }));
process.stdin.on('end', () => process.exit()).resume();
