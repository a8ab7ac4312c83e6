// Estimates the size of a prompt before it is sent.
'use strict';

const { encodingForModel } = require('js-tiktoken');
const drive = require('../drive');

function countTokens(text, model) {
  const encoder = encodingForModel(model); // guilty
  return encoder.encode(text).length;
}

drive(() => countTokens('Where is my parcel, and when will it arrive?', 'gpt-4'));
