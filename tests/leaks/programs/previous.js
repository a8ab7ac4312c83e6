// Each new state's closure shares a scope with the state before.
'use strict';

const { keepCalling } = require('../pace');

let current = null;

function replace(id) {
  const previous = current;
  const describe = () => previous;
  current = { samples: new Array(1500).fill(id), size: describe.length, refresh() {} };
}

keepCalling(replace, 5);
