/* One row of advice: the evidence, what is happening, and the change. See adding-advice.md. */
#pragma once

#include "core/facts/census_event.h"
#include "userspace/analysis/cause.h"

/*
 * Some stacks, and the part of the code's time that they must have taken.
 *
 * A pattern of frames is PLACE[#NAME[#SOURCE]], or several of those joined by `|`. `*` stands for
 * any text, slashes too, and nothing else is special. PLACE and NAME may be lists, joined by `,`.
 *
 *   lodash/lodash.js,lodash/_baseClone.js#baseClone   a package, and the path within it
 *   node:internal/event_target#addEventListener       a module of Node
 *   builtin#sort                                      a function of JavaScript's own
 *   native#v8::internal::JSCollator::New              machine code of Node or an addon
 *   regex#*#^(a+)+                                    a compiled regular expression
 *   eval#validate*                                    evaluated code
 *
 * SOURCE is the frame's line. The application's own frames fit no pattern, whatever their names.
 */
struct clue {
	uint8_t percent; /* at least; 0 for no clue */
	const char *in; /* a frame of the stack; NULL for any stack */
	const char *calling; /* a frame that runs within that one */
	const char
		*self; /* the innermost frame of the application or a package, or one within it */
	const char *running; /* the innermost frame of any script, Node's too */
	const char *not_in; /* no frame of the stack */
	/*
	 * POSIX extended regular expressions for the line of the innermost frame of the application
	 * or a package. A callback's line comes after that of the call in which it is written.
	 */
	const char *line, *not_line;
	uint8_t recursion; /* the function of that frame is on the stack at least this often */
	bool with_callbacks; /* the application's code that runs within `in` counts too */
	bool is_limit; /* `percent` is the most that they may have taken */
};

/* A link of the chain that holds a leak. Names and files are those of Node's own code. */
struct link_clue {
	enum link_kind kind; /* 0 for no clue */
	bool at_container; /* else anywhere from there to the variable */
	bool needs_list;
	const char *name, *class_name, *url;
};

#define ROW_CLUES_MAX 3

/* Every condition that is set must hold. */
struct advice_row {
	const char *id; /* evidence.advice in JSON: never rename one */

	enum cause cause; /* 0: any of the code's */
	struct clue clues[ROW_CLUES_MAX];
	const char *called; /* the called package: names, joined by `,`; `*` is any text */
	struct {
		enum evidence_text key;
		enum term term;
		const char *name; /* as in `called` */
		const char *shape; /* a POSIX extended regular expression */
	} text;
	struct {
		enum evidence_number key;
		uint64_t at_least, at_most; /* a figure that is not known meets neither */
	} number;
	struct link_clue link; /* only in holders.c */
	bool near_heap_limit; /* other rows never fit a heap that is nearly full */

	/* Whole sentences; patterns for phrase_fill(). `why` may be NULL, and follows the cause's.
	 */
	const char *why, *fix;
	const char *worker_fix; /* in place of `fix`, where a worker needs another; may be NULL */
	const char *code; /* one line that shows the fix, as it is; may be NULL */
	bool changes_hot_line; /* so where that line is a package's, the fix is for its authors */
};

/* The first row that fits is the advice. tables.c has the order of the tables. */
struct advice_table {
	const struct advice_row *rows;
	size_t cnt;
};

/* A worker has limits of its own, unless the process was given the flags. */
#define WORKER_HEAP_LIMIT "the worker's resourceLimits.maxOldGenerationSizeMb"
#define WORKER_YOUNG_LIMIT "the worker's resourceLimits.maxYoungGenerationSizeMb"

/* Starts the name of a native function of V8's. */
#define V8 "v8::internal::"

#define ADVICE_TABLE(name, rows) const struct advice_table name = { (rows), ARRAY_SIZE(rows) }
