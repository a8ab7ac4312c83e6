// Each request adds an interceptor to a shared client.
'use strict';

const { keepCalling } = require('../pace');

function createClient() {
  const handlers = [];
  return { use: (fulfilled) => handlers.push({ fulfilled, rejected: null }) };
}

const client = createClient();

function render(id) {
  const cookies = new Array(100).fill(id);
  client.use((config) => ({ ...config, cookies }));
}

keepCalling(render, 60);
