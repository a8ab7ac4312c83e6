// Dates, time zones and recurrences.
'use strict';

const { times } = require('../data');
const { load } = require('../load');

const LUXON = 'https://github.com/moment/luxon';
const ZONE = 'America/New_York';
const HOUR_MS = 3_600_000;

let hours = 0;
/** Another each time, so that no package can answer from its last result. */
const nextDate = () => new Date(Date.UTC(2024, 0, 1) + (hours++ % 8000) * HOUR_MS);

/** Writes "2024-03-01 12:00". */
const formatter = (options) => {
  const [date, time] = [{ year: 'numeric', month: '2-digit', day: '2-digit' }, { hour: '2-digit', minute: '2-digit' }];
  return new Intl.DateTimeFormat('sv-SE', { timeZone: ZONE, ...date, ...time, ...options });
};

const WEEK = [new Date('2024-03-01'), new Date('2024-03-08')];
const daily = (options) => {
  const { RRule } = load('rrule');
  return new RRule({ freq: RRule.DAILY, ...options }, true);
};

module.exports = {
  'dayjs-timezone': {
    title: 'Day.js: `tz()` for each date',
    change: 'One `Intl.DateTimeFormat`',
    report: 'https://github.com/iamkun/dayjs/issues/1236',
    setup() {
      const dayjs = load('dayjs');
      dayjs.extend(load('dayjs/plugin/utc')).extend(load('dayjs/plugin/timezone'));
      const local = formatter();
      return {
        fault: () => dayjs(nextDate()).tz(ZONE).format('YYYY-MM-DD HH:mm'), // guilty
        fix: () => local.format(nextDate()),
        ordinary: () => dayjs(nextDate()).startOf('day').format('YYYY-MM-DD HH:mm'),
      };
    },
  },
  'luxon-zone-name': {
    title: "Luxon: a format with the zone's name",
    change: 'One `Intl.DateTimeFormat`',
    report: `${LUXON}/issues/1436`,
    setup() {
      const { DateTime } = load('luxon');
      const local = formatter({ timeZoneName: 'short' });
      return {
        fault: () => DateTime.fromJSDate(nextDate(), { zone: ZONE }).toFormat('yyyy-MM-dd HH:mm ZZZZ'), // guilty
        fix: () => local.format(nextDate()),
      };
    },
  },
  'luxon-zone-offset': {
    title: 'Luxon: arithmetic in a named zone',
    change: 'Compute in UTC, and set the zone last',
    report: `${LUXON}/pull/1503`,
    setup() {
      const { DateTime } = load('luxon');
      const start = DateTime.fromJSDate(nextDate(), { zone: ZONE });
      const steps = times(48, () => ({ minutes: 30 }));
      const inUtc = () => steps.reduce((slot, step) => slot.plus(step), start.toUTC()).setZone(ZONE);
      return {
        fault: () => steps.reduce((slot, step) => slot.plus(step), start), // guilty
        fix: inUtc,
        ordinary: inUtc,
      };
    },
  },
  'luxon-from-format': {
    title: 'Luxon: `fromFormat` for each date',
    change: '`buildFormatParser` once',
    report: `${LUXON}/pull/1582`,
    setup() {
      const { DateTime } = load('luxon');
      const parser = DateTime.buildFormatParser('dd/MM/yyyy HH:mm:ss');
      return {
        fault: () => DateTime.fromFormat('01/03/2024 12:00:00', 'dd/MM/yyyy HH:mm:ss'), // guilty
        fix: () => DateTime.fromFormatParser('01/03/2024 12:00:00', parser),
        ordinary: () => DateTime.fromFormatParser('01/03/2024 12:00:00', parser),
      };
    },
  },
  'moment-format-list': {
    title: 'Moment: parsing with a list of 12 formats',
    change: 'One format',
    report: 'https://github.com/moment/moment/issues/3168',
    setup() {
      const moment = load('moment');
      const formats = ['YYYY-MM-DD', 'MM-DD-YYYY', 'D MMM YYYY', 'DD/MM/YYYY'].flatMap((date) => [date, `${date} h:mm a`, `${date} HH:mm`]);
      return {
        fault: () => moment('01/03/2024 12:00', formats, true), // guilty
        fix: () => moment('01/03/2024 12:00', 'DD/MM/YYYY HH:mm', true),
      };
    },
  },
  'moment-parsing': {
    title: 'Moment: parsing ISO strings',
    change: '`new Date` first',
    report: 'https://github.com/moment/moment/issues/731',
    setup() {
      const moment = load('moment');
      return {
        fault: () => moment('2024-03-01T12:00:00.000Z'), // guilty
        fix: () => moment(new Date('2024-03-01T12:00:00.000Z')),
        ordinary: () => moment(nextDate()).add(1, 'day').format(),
      };
    },
  },
  'date-fns-tz': {
    title: 'date-fns-tz: `formatInTimeZone` for each date',
    change: 'One `Intl.DateTimeFormat`',
    report: 'https://github.com/marnusw/date-fns-tz/pull/135',
    setup() {
      const { formatInTimeZone } = load('date-fns-tz');
      const local = formatter({ timeZoneName: 'short' });
      return {
        fault: () => formatInTimeZone(nextDate(), ZONE, 'yyyy-MM-dd HH:mm zzz'), // guilty
        fix: () => local.format(nextDate()),
      };
    },
  },
  'rrule-time-zone': {
    title: 'rrule: `between` on a rule with `tzid`',
    change: 'Expand without it, and convert the results',
    report: 'https://github.com/jkbrzt/rrule/issues/580',
    setup() {
      const { DateTime } = load('luxon');
      const dtstart = new Date('2023-09-01T09:00Z');
      const inZone = (date) => DateTime.fromJSDate(date, { zone: 'utc' }).setZone(ZONE, { keepLocalTime: true });
      return {
        fault: () => daily({ dtstart, tzid: ZONE }).between(...WEEK), // guilty
        fix: () => daily({ dtstart }).between(...WEEK).map(inZone),
      };
    },
  },
  'rrule-old-start': {
    title: 'rrule: `between` on a rule that began ten years before',
    change: 'Move `dtstart` up',
    report: 'https://github.com/jkbrzt/rrule/issues/392',
    setup: () => ({
      fault: () => daily({ dtstart: new Date('2014-03-01T09:00Z') }).between(...WEEK), // guilty
      fix: () => daily({ dtstart: new Date('2024-02-28T09:00Z') }).between(...WEEK),
    }),
  },
};
