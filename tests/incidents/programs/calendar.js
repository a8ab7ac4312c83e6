// Converts many times to another time zone with dayjs.
'use strict';

const dayjs = require('dayjs');

const { repeat, stallOnGo } = require('../../support/program');

dayjs.extend(require('dayjs/plugin/utc'));
dayjs.extend(require('dayjs/plugin/timezone'));

function localHours() {
  const hours = [];
  for (let day = 0; day < 20; day++) {
    const local = dayjs(1_700_000_000_000 + day * 86_400_000).tz('America/New_York'); // guilty
    hours.push(local.hour());
  }
  return hours;
}

localHours();
stallOnGo(() => repeat(localHours));
