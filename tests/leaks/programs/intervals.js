// Each connection starts a heartbeat, which is never cleared.
'use strict';

const { keepCalling } = require('../pace');

function connect(id) {
  const history = new Array(200).fill(id);
  setInterval(function heartbeat() {
    return history.length;
  }, 3_600_000);
}

keepCalling(connect, 40);
