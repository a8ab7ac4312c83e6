// Flattens an entity of a catalogue into rows for a search table.
'use strict';

const drive = require('../drive');

const entity = { kind: 'Component', metadata: { tags: Array.from({ length: 2900 }, (_, i) => `Tag-${i}`) } };

function addRow(rows, key, value) {
  const wanted = key.toLocaleLowerCase('en-US');
  if (!rows.some((row) => row.key.toLocaleLowerCase('en-US') === wanted)) rows.push({ key, value }); // guilty
}

function flatten(rows, path, value) {
  if (Array.isArray(value)) {
    for (const item of value) addRow(rows, `${path}.${item}`, true);
  } else if (typeof value === 'object') {
    for (const [name, child] of Object.entries(value)) flatten(rows, `${path}.${name}`, child);
  } else {
    rows.push({ key: path, value });
  }
  return rows;
}

drive(() => flatten([], 'entity', entity));
