// Each request sets a long timeout, which is not cleared when it ends.
'use strict';

const { keepCalling } = require('../pace');

function withDeadline(id) {
  const response = new Array(200).fill(id);
  setTimeout(() => response.length, 600_000 + (id % 50));
}

keepCalling(withDeadline, 35);
