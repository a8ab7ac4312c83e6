// A cache whose lifetime is turned into milliseconds twice. It burns CPU in short ticks, so a round only waits.
'use strict';

const { setTimeout: pause } = require('node:timers/promises');
const drive = require('../drive');

const MAX_AGE = 24 * 3600 * 1000;
const cache = new Map();

function remember(key, value, seconds) {
  const item = { value, expires: Date.now() + seconds * 1000 };
  const expire = () => {
    if (Date.now() < item.expires) return;
    clearInterval(item.timer);
    cache.delete(key);
  };
  item.timer = setInterval(expire, seconds * 1000); // guilty
  cache.set(key, item);
}

for (let i = 0; i < 20_000; i++) remember(`package-${i}`, { version: i }, MAX_AGE);

drive(() => pause(200));
