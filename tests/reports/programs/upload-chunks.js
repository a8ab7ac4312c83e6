// Receives a large object from a stream.
'use strict';

const { Readable } = require('node:stream');
const drive = require('../drive');

const chunks = new Array(130).fill(Buffer.alloc(64 * 1024, 'x'));

function receive(stream) {
  return new Promise((resolve) => {
    let data = Buffer.alloc(0);
    stream.on('data', function onChunk(chunk) {
      data = Buffer.concat([data, chunk]); // guilty
    });
    stream.on('end', () => resolve(data));
  });
}

drive(() => receive(Readable.from(chunks)));
