// The Express service with an asynchronous handler, which on command runs as a trace of three spans.
'use strict';

const express = require('express');

const sdk = require('../../../sdk');
const { counter, serve } = require('./counter');
const { pageOf } = require('./orders');

const loadPage = async (request) => pageOf(request);

async function plain(request, response) {
  const page = await loadPage(request);
  response.json(page);
}

function traced(request, response) {
  return sdk.trace(request.headers.traceparent, async () => {
    const page = await sdk.span('load orders', () => loadPage(request));
    sdk.span('respond', () => response.json(page));
  });
}

let handler = plain;
const app = express();
app.use(express.json());
app.get('/orders', (request, response) => {
  counter.count++;
  return handler(request, response);
});

serve(app, {
  'use-sdk': () => void (handler = traced),
  'leave-sdk': () => void (handler = plain),
});
