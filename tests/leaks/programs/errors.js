// Errors are kept for a report, with all that their stack frames hold.
'use strict';

const { keepCalling } = require('../pace');

class RequestError extends Error {}

const failures = [];

function fail(id) {
  const error = new RequestError('failed');
  error.body = new Array(150).fill(id);
  failures.push(error);
}

keepCalling(fail, 40);
