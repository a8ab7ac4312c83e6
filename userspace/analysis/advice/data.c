/* A costly way to copy, compare, sort, match or convert data. */
#include "userspace/analysis/advice/row.h"

#define SORT "builtin#sort,toSorted|native#Builtins_ArrayTimSort,Builtins_SortCompare*"
#define ONE_CHARACTER "(\\\\.|\\[[^]]*\\]|[^])\\\\])"
#define CLOCK_LOOP "while ?\\(.*(Date\\.now\\(|performance\\.now\\(|new Date\\b|hrtime)"
#define EMPTY_LOOP "while ?\\([^()]*(\\([^()]*\\)[^()]*)*\\) *(;|\\{ *(/\\*[^/]*/ *)?\\})"
/* In a stall, a sort or a parse of no more than this has run many times over. */
#define FEW_ELEMENTS 20000
#define SMALL_DOCUMENT 100000
#define LONG_SUBJECT 1000000
/* Many quick matches spend much of their time between them. */
#define FEW_LONG_MATCHES                                                           \
	{                                                                          \
		.percent = 85, .self = "regex|native#" V8 "IrregexpInterpreter::*" \
	}

static const struct advice_row rows[] = {
	{ .id = "json-deep-copy",
	  .cause = CAUSE_JSON,
	  .clues = { { .percent = 50, .line = "JSON\\.parse\\( *JSON\\.stringify\\(" } },
	  .why = "A value is copied through JSON.",
	  .fix = "Copy only the part that changes, and share the rest. structuredClone is no "
		 "faster.",
	  .code = "const next = { ...state, user: { ...state.user, name } };",
	  .changes_hot_line = true },
	{ .id = "json-comparison",
	  .cause = CAUSE_JSON,
	  .clues = { { .percent = 50,
		       .line = "JSON\\.stringify\\(.*[!=]==? *JSON\\.stringify\\(" } },
	  .why = "Values are serialised only to compare them.",
	  .fix = "Compare an id or a version. To find duplicates, serialise each value once, and "
		 "keep the strings in a Set.",
	  .changes_hot_line = true },
	{ .id = "json-of-buffer",
	  .clues = { { .percent = 5, .in = "node:buffer#*toJSON" } },
	  .cause = CAUSE_JSON,
	  .why = "The value holds a Buffer, which JSON turns into an array with a number for each "
		 "byte.",
	  .fix = "Leave the Buffer out, send it as it is, or convert it first.",
	  .code = "JSON.stringify({ ...file, data: file.data.toString('base64') })" },
	{ .id = "json-reviver",
	  .clues = { { .percent = 50,
		       .in = "native#" V8 "JsonParseInternalizer::*",
		       .with_callbacks = true } },
	  .why = "JSON.parse has a reviver, which it calls for every value.",
	  .fix = "Parse without it, and then convert only the fields that need it.",
	  .changes_hot_line = true },
	{ .id = "deep-equality",
	  .clues = { { .percent = 50, .in = "node:internal/util/comparisons" } },
	  .why = "isDeepStrictEqual and assert.deepEqual walk both values on each call.",
	  .fix = "Compare an id or a version. To find duplicates, make a key of each value once, "
		 "and keep the keys in a Set.",
	  .changes_hot_line = true },
	{ .id = "object-inspection",
	  .clues = { { .percent = 40, .in = "node:internal/util/inspect#inspect,formatValue" } },
	  .why = "util.inspect, which console.log also uses, formats whole objects.",
	  .fix = "Log a few fields, not the object. Format only after checking that the log level "
		 "is on.",
	  .code = "if (log.enabled) log(inspect(order));",
	  .changes_hot_line = true },
	{ .id = "structured-clone",
	  .clues = { { .percent = 50,
		       .in = "builtin#structuredClone,postMessage,receiveMessageOnPort|native#" V8
			     "ValueSerializer::*," V8 "ValueDeserializer::*" } },
	  .why = "structuredClone and postMessage copy every object.",
	  .fix = "Copy only the part that changes, and share the rest. Between threads, send less "
		 "or transfer an ArrayBuffer.",
	  .changes_hot_line = true },
	{ .id = "byte-by-byte",
	  .clues = { { .percent = 50, .line = "\\+= *String\\.fromC(harCode|odePoint)\\(" } },
	  .why = "A string is built one byte at a time.",
	  .fix = "Let Buffer convert it in one call.",
	  .code = "Buffer.from(bytes).toString('base64') // or 'latin1', 'hex', 'utf8'",
	  .changes_hot_line = true },
	{ .id = "busy-wait",
	  .clues = { { .percent = 70, .line = CLOCK_LOOP },
		     { .percent = 70, .line = EMPTY_LOOP, .not_line = "\\} *while|\\bdo\\b" } },
	  .why = "A loop does nothing but read the clock until some time has passed.",
	  .fix = "Await a timer.",
	  .code = "await require('node:timers/promises').setTimeout(ms);",
	  .changes_hot_line = true },
	{ .id = "deadline-loop",
	  .clues = { { .percent = 70, .line = CLOCK_LOOP } },
	  .why = "A loop runs until some time has passed, so the stall is as long as that time.",
	  .fix = "If it only waits, await a timer. If it works to a budget, give each turn a few "
		 "milliseconds of that, and await setImmediate() between them.",
	  .changes_hot_line = true },

	{ .id = "sort-keys",
	  .clues = { { .percent = 35,
		       .in = SORT,
		       .calling =
			       "builtin#Date,parse,JSON.*,toLowerCase,toUpperCase,split,replace,"
			       "match,normalize,indexOf,findIndex|regex|native#" V8 "DateParser::*",
		       .with_callbacks = true } },
	  .why = "The comparator parses, converts or looks up its items again for each comparison.",
	  .fix = "Compute each item's key once, and sort by that.",
	  .code = "items.map((item) => [keyOf(item), item]).sort((a, b) => a[0] - b[0])",
	  .changes_hot_line = true },
	{ .id = "sort-repeated",
	  .clues = { { .percent = 60, .in = SORT, .with_callbacks = true } },
	  .text = { EVIDENCE_INPUT_OF, TERM_SORT },
	  .number = { EVIDENCE_INPUT_LENGTH, .at_most = FEW_ELEMENTS },
	  .why = "So few elements sort quickly, unless that is done over and over or the "
		 "comparator is slow.",
	  .fix = "Sort once, after the loop. To keep an order while adding, insert by binary "
		 "search, or use a heap. Compute costly keys once.",
	  .changes_hot_line = true },
	{ .id = "sort",
	  .clues = { { .percent = 60, .in = SORT, .with_callbacks = true } },
	  .fix = "If it is sorted again after each addition, sort once or use a heap. If only the "
		 "first few are needed, find them in one pass. Else let the database sort.",
	  .changes_hot_line = true },

	{ .id = "growing-input",
	  .text = { EVIDENCE_INPUT_TREND, TERM_GROWING },
	  .why = "All that has been gathered so far is handled again after each addition, which is "
		 "quadratic.",
	  .fix = "Handle only what is new, or do this once, when all of it is there.",
	  .changes_hot_line = true },
	{ .id = "json-many-small",
	  .cause = CAUSE_JSON,
	  .text = { EVIDENCE_INPUT_OF, TERM_JSON_PARSE },
	  .number = { EVIDENCE_INPUT_LENGTH, .at_most = SMALL_DOCUMENT },
	  .why = "So short a text parses quickly, so there are very many calls.",
	  .fix = "If the same text comes again, parse it once and keep the value. Else take fewer "
		 "records at a time." },

	{ .id = "regex-nested-repeat",
	  .cause = CAUSE_REGEX,
	  .clues = { FEW_LONG_MATCHES },
	  .text = { EVIDENCE_REGEX, .shape = "\\([^()]*[^\\\\(][+*][^()]*\\)([+*]|\\{[0-9]+,)" },
	  .why = "It repeats a group that holds a repeat. On text that almost matches, the ways to "
		 "divide it can grow exponentially.",
	  .fix = "Rewrite it so that each character can match in only one way, and limit the "
		 "text's length. For untrusted text use a linear engine, such as re2.",
	  .code = "/^\\w+(?:\\s\\w+)*$/ // in place of /^(\\w+\\s?)*$/",
	  .changes_hot_line = true },
	{ .id = "regex-trailing-repeat",
	  .cause = CAUSE_REGEX,
	  .clues = { FEW_LONG_MATCHES },
	  .text = { EVIDENCE_REGEX, .shape = "(^|\\|)\\(?" ONE_CHARACTER "[+*]\\)?\\$" },
	  .why = "A repeat before $ is tried again from every character of a run that is not at "
		 "the end, which is quadratic.",
	  .fix = "Use trim() or trimEnd(), or a loop from the end; or let it start only where the "
		 "run does.",
	  .code = "/(?<!\\s)\\s+$/ // in place of /\\s+$/",
	  .changes_hot_line = true },
	{ .id = "regex-leading-repeat",
	  .cause = CAUSE_REGEX,
	  .clues = { FEW_LONG_MATCHES },
	  .text = { EVIDENCE_REGEX, .shape = "^(\\((\\?:)?)*" ONE_CHARACTER "[+*]\\??\\)*[^)|?$]" },
	  .why = "It starts with a repeat and has no anchor. Where the rest does not match, it is "
		 "tried again from every character, which is quadratic.",
	  .fix = "Anchor it with ^, drop a leading .* or bound the repeat, and limit the text's "
		 "length.",
	  .code = "/\\w{1,64}@/ // in place of /\\w+@/",
	  .changes_hot_line = true },
	{ .id = "regex-long-subject",
	  .cause = CAUSE_REGEX,
	  .text = { EVIDENCE_INPUT_OF, TERM_MATCH },
	  .number = { EVIDENCE_INPUT_LENGTH, .at_least = LONG_SUBJECT },
	  .why = "The subject is so long that even a harmless pattern is slow.",
	  .fix = "Limit the text's length, or match only the part that matters. If many patterns "
		 "each scan it, join them into one." },

	{ .id = "superlinear",
	  .cause = CAUSE_CPU_HOG,
	  .text = { EVIDENCE_TIME_GROWTH, TERM_SUPERLINEAR },
	  .fix = "Look for a search, a copy or a second loop over the input within the loop, and "
		 "replace it with a Map or a running result. Until then, limit the input's size.",
	  .changes_hot_line = true },
	{ .id = "deep-recursion",
	  .cause = CAUSE_CPU_HOG,
	  .clues = { { .percent = 70, .recursion = 10 } },
	  .why = "The time goes to a recursion that is ten or more calls deep.",
	  .fix = "If it can reach the same node or arguments by several paths, its time is "
		 "exponential: keep a Set of what was visited, or a Map of the results. If it "
		 "cannot, the change is not certain.",
	  .changes_hot_line = true },
};

ADVICE_TABLE(data_advice, rows);
