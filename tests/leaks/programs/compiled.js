// A template is compiled for each request, and kept.
'use strict';

const { keepCalling } = require('../pace');

const templates = {};

function compile(id) {
  const rows = new Array(600).fill(id);
  templates[id] = { rows, render: new Function('row', `return row + ${id}`) };
}

keepCalling(compile, 10);
