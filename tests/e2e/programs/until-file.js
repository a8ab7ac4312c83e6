// Each "go" is one turn, which lasts until the file `end` appears in the current folder.
'use strict';

const fs = require('node:fs');

const { sayBlocking, stallOnGo } = require('../../support/program');

stallOnGo(() => {
  sayBlocking();
  while (!fs.existsSync('end'));
});
