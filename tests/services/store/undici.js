// Its data is behind another HTTP service. What leaks is a response that nobody reads.
'use strict';

const { Pool } = require('undici');

module.exports = (url, connections) => {
  const pool = new Pool(url, { connections });
  return {
    async orderIds() {
      const { body } = await pool.request({ method: 'GET', path: '/orders' });
      return body.json();
    },
    async report() {
      const { body } = await pool.request({ method: 'GET', path: '/report' }); // waits
      return body.json();
    },
    async reserve({ givesBack }) {
      const { body, statusCode } = await pool.request({ method: 'GET', path: '/stock' }); // takes
      if (givesBack) await body.dump({ limit: Infinity });
      return statusCode;
    },
  };
};
