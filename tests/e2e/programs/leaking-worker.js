// A worker of stocked.js.
'use strict';

const { parentPort } = require('node:worker_threads');

class Thumbnail {
  pixels = new Array(500).fill(0);
}

const rendered = [];

setInterval(() => rendered.push(...Array.from({ length: 10 }, () => new Thumbnail())), 20);
parentPort.postMessage('started');
