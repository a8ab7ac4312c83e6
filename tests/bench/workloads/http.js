// The least work that a request can be, so that a cost for each poll or wait shows most.
'use strict';

const http = require('node:http');

const { counter, serve } = require('./counter');

serve(
  http.createServer((_request, response) => {
    response.end('ok');
    counter.count++;
  }),
);
