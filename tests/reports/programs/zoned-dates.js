// An export that shows the time of each row in the zone of the reader.
'use strict';

const dayjs = require('dayjs');
const drive = require('../drive');

dayjs.extend(require('dayjs/plugin/utc'));
dayjs.extend(require('dayjs/plugin/timezone'));

const rows = Array.from({ length: 1200 }, (_, id) => ({ id, at: new Date(1.7e12 + id * 3.6e6) }));

function localTime(date, zone) {
  return dayjs.tz(date, zone).format(); // guilty
}

drive(() => rows.map((row) => `${row.id};${localTime(row.at, 'Europe/Paris')}`));
