// The chunks of uploads are gathered, and never let go.
'use strict';

const { keepCalling } = require('../pace');

const uploads = { chunks: [] };

function receive(id) {
  uploads.chunks.push(Buffer.alloc(16_384, id));
}

keepCalling(receive, 6);
