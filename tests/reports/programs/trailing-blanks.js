// Normalises a message before it is signed. One line has a long run of blanks inside it.
'use strict';

const drive = require('../drive');

const message = `Dear all,  \nname${' '.repeat(13_000)}amount\nRegards\n`;

function trimLines(text) {
  return text.replace(/[\t ]+$/gm, ''); // guilty
}

drive(() => trimLines(message));
