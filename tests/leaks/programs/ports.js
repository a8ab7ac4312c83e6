// Message ports that are listened to and never closed, which native code keeps.
'use strict';

const { MessageChannel } = require('node:worker_threads');
const { keepCalling } = require('../pace');

function openChannel(id) {
  const { port1 } = new MessageChannel();
  const state = new Array(3000).fill(id);
  port1.on('message', () => state.length);
}

keepCalling(openChannel, 2);
