// A name server on the loopback, which takes a while to say that there is no such name.
'use strict';

const dgram = require('node:dgram');

const { onGo } = require('../../support/program');

const DELAY_MS = 250;
const NO_SUCH_NAME = 0x8183;

const socket = dgram.createSocket('udp4');
socket.on('message', (query, { port, address }) => {
  query.writeUInt16BE(NO_SUCH_NAME, 2);
  setTimeout(() => socket.send(query, port, address), DELAY_MS);
});
socket.bind(53, '127.0.0.1', () => onGo(() => {}));
