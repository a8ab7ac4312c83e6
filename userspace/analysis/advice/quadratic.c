/*
 * Steps that each take time in proportion to a whole collection. Optimized code inlines builtins,
 * so some rows go by the source line. No row sees the loop around its line, so the words say what
 * the step costs, and under which condition the change applies.
 */
#include "userspace/analysis/advice/row.h"

#define OBJECT_COPY                                                                   \
	"builtin#assign|native#Builtins_CloneObjectIC*,Builtins_*DataProperties*," V8 \
	"Runtime_CloneObjectIC*," V8 "Runtime_*DataProperties*," V8 "JSReceiver::SetOrCopy*"
/* V8 lists the keys of a small object in other ways. */
#define KEY_LISTING "native#" V8 "*KeyAccumulator::*"
#define FLATTENING \
	"native#Builtins_StringSlowFlatten," V8 "String::*Flatten," V8 "String::WriteToFlat*"
/* These copy pieces into a new string once. */
#define JOINING                                                                                  \
	"builtin#join,repeat,padStart,padEnd,JSON.*|native#*StringBuilder*,*ArrayJoin*,*RegExp*" \
	"Replace*,*ReplaceGlobal*"
#define STRING_SEARCH                                                                          \
	"native#*memchr*,Builtins_StringIndexOf," V8 "SearchString*," V8 "StringSearch::*," V8 \
	"String::IndexOf"

#define NAME "[[:alpha:]_$][[:alnum:]_$]*"
#define FIND "\\.(find|findIndex|findLast|findLastIndex|some|every|filter)\\("
/* Of two variables or properties: neither a literal, nor the result of arithmetic. */
#define EQUALS "[]_$[:alnum:])] *[!=]==? *" NAME
#define NOT_A_KEY "[%*/] *[[:alnum:]_$.()]+ *[!=]=|[!=]==? *(null|undefined|true|false)\\b"
#define INDEX_BY_KEY \
	"const byId = new Map(users.map((user) => [user.id, user])); // then byId.get(id)"

/* The words of rows that have two kinds of evidence. */
#define TARGET_LISTENERS                                                                          \
	.id = "event-target-listeners",                                                           \
	.why = "Each addEventListener walks all the listeners that the target or signal has, so " \
	       "they are probably leaking on a long-lived one.",                                  \
	.fix = "Remove each listener when its job ends, or give each job a signal of its own.",   \
	.code = "try { await job(); } finally { signal.removeEventListener('abort', onAbort); }"
#define ARRAY_INCLUDES                                                                        \
	.id = "array-includes",                                                               \
	.why = "includes and indexOf walk the whole array, so calling them for each item is " \
	       "quadratic.",                                                                  \
	.fix = "Build a Set or a Map once, outside the loop, and ask that.",                  \
	.code = "const seen = new Set(ids); // then seen.has(id)", .changes_hot_line = true
#define ARRAY_COPY                                                                                 \
	.id = "array-copy",                                                                        \
	.why = "The time goes to copying arrays, by spread, concat, slice or Array.from. That is " \
	       "quadratic if what has been gathered, or what is left, is copied for each item.",   \
	.fix = "Push onto one array, and pass an index in place of a slice. Read a Set or a Map "  \
	       "without making an array of it.",                                                   \
	.code = "all.push(item); // in place of all = [...all, item] or all.concat(item)",         \
	.changes_hot_line = true

static const struct advice_row rows[] = {
	{ TARGET_LISTENERS,
	  .clues = { { .percent = 50, .in = "node:internal/event_target#*EventListener" },
		     { .percent = 10, .in = "node:internal/event_target#*same" } } },
	/* Once `same` is inlined, the samples may all fall on the loop around it. */
	{ TARGET_LISTENERS,
	  .clues = { { .percent = 65,
		       .running = "node:internal/event_target#*addEventListener" } } },
	{ .id = "emitter-listeners",
	  .clues = { { .percent = 50,
		       .in = "node:events#*removeListener,*prependListener,*listeners,"
			     "arrayClone" } },
	  .why = "Listeners have piled up on one emitter, and each removal walks or moves them "
		 "all.",
	  .fix = "Remove each listener when its job ends. If many must wait at once, add one "
		 "listener, and keep the waiters in a Set or a Map." },
	{ .id = "performance-entries",
	  .clues = { { .percent = 50, .in = "node:internal/perf/observe#*Buffer*" } },
	  .why = "Marks and measures have piled up, and each look-up walks them all.",
	  .fix = "Call performance.clearMarks() and clearMeasures() after each use, or time with "
		 "performance.now()." },
	{ .id = "search-params",
	  .clues = { { .percent = 50,
		       .in = "node:internal/url#append,set,delete",
		       .calling = "node:internal/url#serializeParams,*search" } },
	  .why = "In this Node, each change to url.searchParams writes the whole URL again.",
	  .fix = "Fill a URLSearchParams of its own and assign it once, or upgrade Node.",
	  .code = "url.search = params.toString();",
	  .changes_hot_line = true },
	{ .id = "buffer-concat",
	  .clues = { { .percent = 40, .in = "node:buffer#*concat" } },
	  .why = "Buffer.concat copies all that it is given, so adding each chunk to what came "
		 "before is quadratic.",
	  .fix = "Collect the chunks in an array, and join them once, when the message is whole.",
	  .code = "chunks.push(chunk); // and at the end: Buffer.concat(chunks)",
	  .changes_hot_line = true },
	{ .id = "replace-each",
	  .clues = { { .percent = 50,
		       .self = "builtin#replace,replaceAll|" FLATTENING "|" STRING_SEARCH,
		       .not_in = "regex|native#*RegExp*",
		       .line = "\\.replace(All)?\\(" },
		     { .percent = 15, .self = FLATTENING, .not_in = JOINING } },
	  .why = "Each replace scans and copies the whole string, so one for each key is "
		 "quadratic.",
	  .fix = "Replace them all in one pass, with one pattern and a function.",
	  .code = "text.replace(/\\{(\\w+)\\}/g, (_, key) => values[key])",
	  .changes_hot_line = true },
	/* A string that is built and then used once is flattened too, but takes as long to build.
	 */
	{ .id = "string-rescan",
	  .clues = { { .percent = 20, .self = FLATTENING, .not_in = JOINING },
		     { .percent = 10,
		       .self = "native#Builtins_StringAdd*|" JOINING,
		       .is_limit = true } },
	  .why = "A string that keeps growing is flattened, which copies it, and scanned again "
		 "after each addition. That is quadratic, whatever is searched for.",
	  .fix = "Search only the new chunk, keep the pieces in an array, and join them once. "
		 "Limit the length of a line or message.",
	  .code = "if (chunk.includes('\\n')) handle(pieces.splice(0).join('') + chunk); else "
		  "pieces.push(chunk);",
	  .changes_hot_line = true },
	{ .id = "object-copy",
	  .clues = { { .percent = 50, .self = OBJECT_COPY, .not_line = "\\.(map|push)\\(" } },
	  .why = "The time goes to copying objects, by spread or Object.assign. That is quadratic "
		 "if what has been gathered is copied for each item, as in a reduce.",
	  .fix = "Add to one object or Map in place. If the object does not change, share it in "
		 "place of a copy.",
	  .code = "result[item.id] = item; // in place of result = { ...result, [item.id]: item }",
	  .changes_hot_line = true },
	{ .id = "keys-to-count",
	  .clues = { { .percent = 50,
		       .self = "builtin#keys,values,entries|" KEY_LISTING,
		       .line = "Object\\.(keys|values|entries)\\([^()]*\\)(\\.length|\\[0\\]|\\."
			       "includes)" } },
	  .why = "All of an object's keys are listed, only to count them or to look at one.",
	  .fix = "Use a Map, which has size and has(), or keep a counter.",
	  .changes_hot_line = true },
	{ .id = "keys-listing",
	  .clues = { { .percent = 50, .self = KEY_LISTING } },
	  .why = "Object.keys, values, entries and for...in first list every key, even if the loop "
		 "ends early.",
	  .fix = "If this runs for each item, list them once outside the loop, or look up by key. "
		 "Keep a large table in a Map, which is walked without a copy.",
	  .changes_hot_line = true },
	{ .id = "oldest-entry",
	  .clues = { { .percent = 50, .line = "\\.(keys|values|entries)\\(\\)\\.next\\(\\)" } },
	  .why = "A new iterator of a Map or Set walks over every deleted entry before it finds "
		 "the first live one.",
	  .fix = "Keep one iterator and call next() on it for each eviction, or use a real LRU "
		 "cache, such as lru-cache.",
	  .code = "const oldest = cache.keys(); // once; then cache.delete(oldest.next().value)",
	  .changes_hot_line = true },
	{ .id = "array-shift",
	  .clues = { { .percent = 50, .self = "builtin#shift|native#" V8 "Builtin_ArrayShift" } },
	  .why = "On a large array, shift moves every element, so draining it is quadratic.",
	  .fix = "Walk it with an index, or use a deque, such as denque.",
	  .code = "for (let head = 0; head < queue.length; head++) handle(queue[head]);",
	  .changes_hot_line = true },
	{ .id = "array-unshift",
	  .clues = { { .percent = 50,
		       .self = "builtin#unshift|native#" V8 "Builtin_ArrayUnshift" } },
	  .why = "unshift moves every element of the array, so filling it this way is quadratic.",
	  .fix = "Push, and reverse once at the end; or use a deque, such as denque.",
	  .changes_hot_line = true },
	{ .id = "array-splice",
	  .clues = { { .percent = 50,
		       .self = "builtin#splice|native#Builtins_ArrayPrototypeSplice" } },
	  .why = "splice moves every element after the place, so adding or removing many is "
		 "quadratic.",
	  .fix = "Remove them all in one filter(), or keep the items in a Set, a Map or a heap.",
	  .code = "items = items.filter((item) => !gone.has(item));",
	  .changes_hot_line = true },
	{ ARRAY_INCLUDES,
	  .clues = { { .percent = 50,
		       .self = "native#Builtins_ArrayIncludes*,Builtins_ArrayIndexOf*,Builtins_"
			       "ArrayPrototypeLastIndexOf,Builtins_StringEqual," V8
			       "ArrayIndexOfIncludes*," V8 "Runtime_ArrayIn*," V8
			       "Runtime_StringEqual",
		       .line = "(includes|[iI]ndexOf)(\\.call)?\\(" } } },
	{ ARRAY_INCLUDES,
	  .clues = { { .percent = 50, .line = "\\.map\\([^;]*\\)\\.(includes|indexOf)\\(" } } },
	{ .id = "array-find",
	  .clues = { { .percent = 55, .line = FIND, .not_line = NOT_A_KEY },
		     { .percent = 5, .line = FIND ".*" EQUALS, .not_line = NOT_A_KEY } },
	  .why = "find, some and filter walk the array to look for a key, so calling them for each "
		 "item is quadratic.",
	  .fix = "Index or group the array by that key once, outside the loop.",
	  .code = INDEX_BY_KEY,
	  .changes_hot_line = true },
	{ .id = "collection-copy",
	  .clues = { { .percent = 50, .self = "builtin#Set,Map", .line = "new (Set|Map)\\([^)]" } },
	  .why = "A Set or a Map is built from a whole collection. Doing so for each item is "
		 "quadratic.",
	  .fix = "Build it once, outside the loop, and add to it in place.",
	  .changes_hot_line = true },
	{ ARRAY_COPY,
	  .clues = { { .percent = 50,
		       .self = "builtin#concat|native#Builtins_ArrayPrototypeSlice,Builtins_*"
			       "FastJSArray*,Builtins_*ToList*,Builtins_Grow*Elements",
		       .not_line = "\\.(filter|map|flatMap|push)\\(",
		       .not_in = "node:buffer|" FLATTENING } } },
	/* In optimized code, a copy may show only as the C library's work, which has no symbols. */
	{ ARRAY_COPY,
	  .clues = { { .percent = 50,
		       .self = "builtin#concat,slice,from|native#*memcpy*,*memmove*,(unnamed),"
			       "Builtins_*FastJSArray*,Builtins_*ToList*,Builtins_Grow*Elements," V8
			       "Runtime_GrowArrayElements",
		       .line = "(^|\\[) *\\.\\.\\.|, "
			       "*\\.\\.\\.[^)]*\\]|\\.concat\\(|\\.slice\\(|Array\\.from\\(",
		       .not_line = "Array\\.from\\( *\\{",
		       .not_in = "node:buffer|" FLATTENING } } },
	{ .id = "split-for-one-piece",
	  .clues = { { .percent = 50,
		       .self = "builtin#split|native#" V8 "Runtime_StringSplit",
		       .line = "\\.split\\([^,()]*\\)(\\.length|\\[|\\.pop\\(|\\.shift\\(|\\.at\\("
			       ")" } },
	  .why = "A whole string is split, only to count the pieces or to take one.",
	  .fix = "Use indexOf() or lastIndexOf(). For line numbers, find the starts of the lines "
		 "once, and keep them.",
	  .changes_hot_line = true },
	{ .id = "string-search",
	  .clues = { { .percent = 60, .self = STRING_SEARCH, .not_in = "node:buffer" } },
	  .why = "The time goes to searching long strings for a piece of text.",
	  .fix = "If one text is searched for many words, split it once into a Set. If it is "
		 "searched for one match after another, go on from the last position.",
	  .changes_hot_line = true },
	{ .id = "nested-search",
	  .clues = { { .percent = 80, .line = "^(for|if|while) ?\\(|\\.forEach\\(|^\\}" },
		     { .percent = 5,
		       .line = "if ?\\(.*[]_$[:alnum:]]\\." NAME " *[!=]==? *" NAME,
		       .not_line = NOT_A_KEY } },
	  .why = "The time goes to a loop that compares a key of each element.",
	  .fix = "If it searches a list for each item of another, index that list by the key once.",
	  .code = INDEX_BY_KEY,
	  .changes_hot_line = true },
	{ .id = "collection-walk",
	  .clues = { { .percent = 75,
		       .line = "^for ?\\((const|let|var) [^;]* of [^;]*\\) *\\{?( *//.*)?$" } },
	  .why = "The time goes to stepping through a collection, and hardly any to the loop's "
		 "body. A Map or a Set also steps over its deleted entries.",
	  .fix = "If this runs on each call, to expire, evict or count, do it from a timer, keep a "
		 "running figure, or use an LRU cache such as lru-cache.",
	  .changes_hot_line = true },
};

ADVICE_TABLE(quadratic_advice, rows);
