// HTTP/2, through requests and responses, and through bare streams.
'use strict';

const { once } = require('node:events');
const http2 = require('node:http2');

const { block, listen } = require('../shared');
const { answer, handlers } = require('./http');

async function answerStream(stream, headers) {
  const respond = () => stream.respond({ 'x-path': headers[':path'] }, { endStream: true });
  if (headers[':path'] === '/on-end') stream.on('end', () => respond(block()));
  else respond(await handlers[headers[':path'].split('/')[1]]());
  stream.resume();
}

async function start() {
  return {
    request: await listen(http2.createServer(answer)),
    stream: await listen(http2.createServer().on('stream', answerStream)),
  };
}

function connect({ request, stream }) {
  const open = ({ port }) => http2.connect(`http://127.0.0.1:${port}`);
  const sessions = { request: open(request), stream: open(stream) };
  const call = (line) => {
    const [api, method, path] = line.split(' ');
    return once(sessions[api].request({ ':method': method, ':path': path }).end().resume(), 'end');
  };
  return { call, close: () => Object.values(sessions).forEach((session) => session.destroy()) };
}

const cases = [
  ['request POST /later/7?key=1', 'POST /later/:id /later/7'],
  ['stream GET /later/8', 'GET /later/:id /later/8'],
  ['stream POST /on-end', 'POST /on-end /on-end'],
];

module.exports = { cases, connect, idle: 'request GET /idle', start };
