// A paused stream that is still fed.
'use strict';

const { Readable } = require('node:stream');
const { keepCalling } = require('../pace');

class Reading {
  constructor(id) {
    this.values = new Array(50).fill(id);
  }
}

const feed = new Readable({ objectMode: true, read() {} });

function publish(id) {
  feed.push(new Reading(id));
}

keepCalling(publish, 120);
