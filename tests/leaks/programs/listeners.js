// Each request adds a listener to one emitter, and none is removed.
'use strict';

const { EventEmitter } = require('node:events');
const { keepCalling } = require('../pace');

const settings = new EventEmitter().setMaxListeners(0);

function subscribe(id) {
  const rows = new Array(100).fill(id);
  settings.on('change', function onChange() {
    return rows.length;
  });
}

keepCalling(subscribe, 80);
