// Validates a batch of synced records against their model.
'use strict';

const Ajv = require('ajv');
const drive = require('../drive');

const fields = Array.from({ length: 20 }, (_, i) => `field${i}`);
const model = { type: 'object', required: fields, properties: Object.fromEntries(fields.map((f) => [f, { type: 'string' }])) };
const batch = Array.from({ length: 14 }, (_, i) => Object.fromEntries(fields.map((f) => [f, `value ${i}`])));

function checkRecord(record) {
  const validate = new Ajv({ allErrors: true }).compile(model); // guilty
  return validate(record);
}

drive(() => batch.every(checkRecord));
