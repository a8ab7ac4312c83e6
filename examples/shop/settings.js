'use strict';

const fs = require('node:fs');
const path = require('node:path');

const SETTINGS_FILE = path.join(__dirname, 'settings.json');

/**
 * Fault: every request reads the file again. No single read is long enough to be a stall.
 * @returns {{ currency: string }}
 */
function readSettings() {
  const text = fs.readFileSync(SETTINGS_FILE, 'utf8');
  return JSON.parse(text);
}

module.exports = { readSettings };
