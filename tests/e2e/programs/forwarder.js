// Forwards a port to one of 127.0.0.1, as `ssh -L` does. Its arguments are HOST PORT FAR_PORT.
'use strict';

const net = require('node:net');
const { pipeline } = require('node:stream');

const { announce } = require('../../support/program');

const [host, port, farPort] = process.argv.slice(2);

net
  .createServer({ noDelay: true }, (near) => {
    const far = net.connect({ host: '127.0.0.1', port: Number(farPort), noDelay: true });
    pipeline(near, far, near, () => {});
  })
  .listen(Number(port), host, () => announce());
process.stdin.on('end', () => process.exit()).resume();
