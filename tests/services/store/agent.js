// Its data is behind another HTTP service. What leaks is a response that nobody reads.
'use strict';

const http = require('node:http');
const { json } = require('node:stream/consumers');

module.exports = (url, maxSockets) => {
  const agent = new http.Agent({ keepAlive: true, maxSockets });
  const get = (path) => new Promise((resolve, reject) => http.get(url + path, { agent }, resolve).on('error', reject));
  return {
    async orderIds() {
      const response = await get('/orders');
      return json(response);
    },
    async report() {
      const response = await get('/report'); // waits
      return json(response);
    },
    async reserve({ givesBack }) {
      const response = await get('/stock'); // takes
      if (givesBack) response.resume();
      return response.statusCode;
    },
  };
};
