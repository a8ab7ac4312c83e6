// A short part of each response is kept, and keeps the whole response.
'use strict';

const { keepCalling } = require('../pace');

const titles = [];

function download(id) {
  return JSON.stringify({ title: `Article number ${id} of the day`, body: 'text '.repeat(2000) });
}

function crawl(id) {
  titles.push(/"title":"([^"]+)"/.exec(download(id))[1]);
}

keepCalling(crawl, 8);
