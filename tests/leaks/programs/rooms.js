// A few rooms, each with a history that has no end.
'use strict';

const { keepCalling } = require('../pace');

class Message {
  constructor(id) {
    this.readBy = new Array(30).fill(id);
  }
}

const rooms = new Map(Array.from({ length: 20 }, (_, id) => [id, { history: [] }]));

function post(id) {
  rooms.get(id % rooms.size).history.push(new Message(id));
}

keepCalling(post, 180);
