// A server whose /fails only fails, and whose /hangs never answers.
'use strict';

const http = require('node:http');

const { announce } = require('../../support/program');

const server = http.createServer(({ url }, response) => {
  if (url !== '/hangs') response.writeHead(url === '/fails' ? 500 : 200).end();
});
server.listen(0, '127.0.0.1', () => announce({ port: server.address().port }));
