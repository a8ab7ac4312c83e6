// Lists the documents that a user may replicate.
'use strict';

const { randomUUID } = require('node:crypto');
const _ = require('underscore');
const drive = require('../drive');

const viewRows = JSON.parse(JSON.stringify(Array.from({ length: 8500 }, () => ({ id: randomUUID() }))));

function allowedIds(rows) {
  return _.uniq(rows.map((row) => row.id)); // guilty
}

drive(() => allowedIds(viewRows));
