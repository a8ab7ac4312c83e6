// Renders a page of Markdown whose code blocks name their language.
'use strict';

const hljs = require('highlight.js');
const { marked } = require('marked');
const drive = require('../drive');

const snippet = 'function total(items) {\n  return items.reduce((sum, item) => sum + item.price, 0); // in cents\n}\n';
const page = `## Totals\n\nAdd the prices up:\n\n\`\`\`js\n${snippet.repeat(4)}\`\`\`\n\n`.repeat(6);

function colour(code) {
  return hljs.highlightAuto(code).value; // guilty
}

drive(() => marked.parse(page, { highlight: colour }));
