// Performance marks that are never cleared.
'use strict';

const { keepCalling } = require('../pace');

function runTask(id) {
  performance.mark(`task ${id}`, { startTime: id });
}

keepCalling(runTask, 200);
