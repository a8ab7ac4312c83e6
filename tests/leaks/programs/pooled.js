// A few bytes of each large Buffer are kept, and keep it all.
'use strict';

const { keepCalling } = require('../pace');

class Frame {
  constructor(packet) {
    this.header = packet.subarray(0, 16);
  }
}

const frames = new Set();

function onPacket(id) {
  frames.add(new Frame(Buffer.alloc(32_768, id)));
}

keepCalling(onPacket, 3);
