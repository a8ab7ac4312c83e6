// A module's Map whose entries are never deleted.
'use strict';

const { keepCalling } = require('../pace');

class Session {
  constructor(id) {
    this.id = id;
    this.openedAt = Date.now();
    this.cart = new Array(16).fill(id);
  }
}

const sessions = new Map();

function remember(id) {
  sessions.set(`user-${id}`, new Session(id));
}

keepCalling(remember, 300);
