// Each call adds a listener to one AbortSignal, and none is removed.
'use strict';

const { setMaxListeners } = require('node:events');
const { keepCalling } = require('../pace');

const { signal } = new AbortController();
setMaxListeners(0, signal);

function callApi(id) {
  const body = new Array(2000).fill(id);
  signal.addEventListener('abort', function onAbort() {
    return body.length;
  });
}

keepCalling(callApi, 4);
