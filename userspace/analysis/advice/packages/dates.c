/* Dates, time zones and recurrences. */
#include "userspace/analysis/advice/row.h"

#define ONE_FORMATTER "Make one Intl.DateTimeFormat for each zone, keep it, and format with that."
#define FORMATTER_CODE \
	"const local = new Intl.DateTimeFormat('en-US', { timeZone }); local.format(date);"

static const struct advice_row rows[] = {
	/* Before Luxon's rows, since some versions of rrule call it. */
	{ .id = "rrule-time-zone",
	  .clues = { { 45, .in = "rrule/*#*rezonedDate,*dateInTimeZone" } },
	  .why = "With a tzid, rrule converts every occurrence since dtstart to that zone, also "
		 "those "
		 "before the range that was asked for.",
	  .fix = "Expand the rule without tzid and convert only the results, or move dtstart up to "
		 "a "
		 "recent occurrence.",
	  .code = "new RRule({ ...options, tzid: null }).between(from, to).map(toZone)" },
	{ .id = "rrule-old-start",
	  .clues = { { 50, .in = "rrule/*#iter" } },
	  .why = "rrule walks through every occurrence since dtstart, whatever range was asked "
		 "for.",
	  .fix = "Move dtstart up to an occurrence just before the range, and bound the rule with "
		 "until.",
	  .code = "new RRule({ ...options, dtstart: recentOccurrence }).between(from, to)" },

	{ .id = "dayjs-timezone",
	  .clues = { { 45, .in = "dayjs/*plugin/timezone*",
		       .calling = "builtin#*toLocaleString|native#" V8 "JSDateTimeFormat::New," V8
				  "JSDateTimeFormat::ToLocaleDateTime" } },
	  .why = "Day.js builds a new time-zone formatter for each tz(), and for each startOf() of "
		 "a "
		 "date in a zone.",
	  .fix = ONE_FORMATTER " Do arithmetic in UTC, and convert last.",
	  .code = FORMATTER_CODE },
	{ .id = "date-fns-tz",
	  .clues = { { 45, .in = "date-fns-tz/*#*tzIntlTimeZoneName,*tzTokenizeDate" } },
	  .why = "date-fns-tz asks Intl for the zone's offset or name several times for each date.",
	  .fix = ONE_FORMATTER,
	  .code = FORMATTER_CODE },

	{ .id = "luxon-zone-name",
	  .clues = { { 35, .in = "luxon/*#*parseZoneInfo" } },
	  .why = "For a zone's name (ZZZZ, offsetNameShort), Luxon builds a new formatter each "
		 "time.",
	  .fix = ONE_FORMATTER,
	  .code = "new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'short' })" },
	{ .id = "luxon-zone-offset",
	  .clues = { { 35, .in = "luxon/*IANAZone.js#*offset|luxon/*#*partsOffset,*hackyOffset" } },
	  .why = "For each step on a date in a named zone, Luxon asks Intl for the zone's offset.",
	  .fix = "Step and compare in UTC or in milliseconds, and set the zone only on the "
		 "results. "
		 "Only steps by days or more depend on the zone.",
	  .code = "start.toUTC().plus({ minutes: 30 })" },
	{ .id = "luxon-from-format",
	  .clues = { { 25, .in = "luxon/*#*explainFromTokens",
		       .calling = "luxon/*#TokenParser,*unitForToken,*buildRegex" } },
	  .why = "fromFormat builds a parser for the format on every call.",
	  .fix = "Build the parser once with DateTime.buildFormatParser (Luxon 3.5), and keep it.",
	  .code = "DateTime.fromFormatParser(text, parser)" },

	{ .id = "moment-format-list",
	  .clues = { { 50, .in = "moment/*#*configFromStringAndArray" } },
	  .why = "Given a list of formats, Moment parses each date with one after another.",
	  .fix = "Find the format once for each source of dates, and pass only that one.",
	  .code = "moment(text, 'DD/MM/YYYY HH:mm', true)" },
	{ .id = "moment-parsing",
	  .clues = { { 50,
		       .in = "moment/"
			     "*#*configFromString,*configFromISO,*configFromStringAndFormat" } },
	  .why = "Moment is parsing strings, token by token.",
	  .fix = "Parse each date once, not in a comparator or an inner loop. Let Date parse ISO "
		 "strings that have a time and an offset.",
	  .code = "moment(new Date(isoText))" },
};

ADVICE_TABLE(date_advice, rows);
