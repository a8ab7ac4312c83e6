// The commands that the manual gives, so that tests run what users will copy.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');

const { root } = require('./loopscope');

/** The fenced blocks of a page of docs/, each as { heading, language, text }. */
function blocksOf(page) {
  const blocks = [];
  let heading;
  const markdown = fs.readFileSync(`${root}/docs/${page}`, 'utf8');
  for (const [, title, language, text] of markdown.matchAll(/^#+ (.*)|^```(\w*)\n([^]*?)^```/gm)) {
    if (title) heading = title;
    else blocks.push({ heading, language, text: text.trim() });
  }
  return blocks;
}

/** The only block of that language right under a heading. */
function recipe(page, heading, language = 'sh') {
  const found = blocksOf(page).filter((block) => block.heading === heading && block.language === language);
  assert.equal(found.length, 1, `${page}: ${heading}`);
  return found[0].text;
}

module.exports = { blocksOf, recipe };
