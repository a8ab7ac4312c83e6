// Parses very many small objects that all survive, so the parse is full of collections.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

const point = '{"at":[1.5,2.5],"tags":{}}';
const body = `[${`${point},`.repeat(150_000)}${point}]`;
const tracks = [];

function importTrack() {
  tracks.push(JSON.parse(body)); // guilty
}

stallOnGo(() => repeat(importTrack));
