// A module is dropped from require.cache and loaded again, but stays its parent's child.
'use strict';

const { keepCalling } = require('../pace');

const file = require.resolve('./reloaded');

function reload() {
  delete require.cache[file];
  require(file);
}

keepCalling(reload, 1);
