// Assigns each change to the first package whose pattern it matches.
'use strict';

const { minimatch } = require('minimatch');
const drive = require('../drive');

const patterns = Array.from({ length: 40 }, (_, i) => `schemas/area_${i}_*/**/*.sql`);
const changes = Array.from({ length: 600 }, (_, i) => `schemas/area_${i % 40}_public/tables/t${i}/table.sql`);

function packageOf(change) {
  for (const pattern of patterns) {
    if (minimatch(change, pattern, { dot: true })) return pattern; // guilty
  }
  return null;
}

drive(() => changes.map(packageOf));
