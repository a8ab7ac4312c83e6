// Describes an edit that rewrote a whole file.
'use strict';

const { createTwoFilesPatch } = require('diff');
const drive = require('../drive');

const fileOf = (keyword) => Array.from({ length: 800 }, (_, i) => `${keyword} item${i} = load(${i});\n`).join('');
const edit = { file: 'items.js', before: fileOf('var'), after: fileOf('const') };

function describeEdit({ file, before, after }) {
  return createTwoFilesPatch(file, file, before, after); // guilty
}

drive(() => describeEdit(edit));
