/*
 * The words for every cause. Each has one WORDING, which needs no evidence, and any number of
 * special cases. The first case whose condition holds, and whose pattern can be filled, is used
 * in its place. The explanations of the machine's causes are clauses, not sentences. Advice that
 * depends on the evidence is in the tables of analysis/advice/.
 */
#include "userspace/report/wording/wording.h"

#include "core/text.h"
#include "userspace/analysis/advice/advice.h"
#include "userspace/report/wording/memory_wording.h"

struct special_case {
	enum cause cause;
	struct {
		enum evidence_text key;
		enum term term;
		bool near_heap_limit;
	} when;
	const char *pattern;
};

/* clang-format off */
#define IF_FILLED { 0 }
#define IF_TERM(which, value) { .key = (which), .term = (value) }
#define IF_HEAP_FULL { .near_heap_limit = true }
/* clang-format on */

#define IN_PACKAGE "[ in the package {calledPackage}]"
#define HEAP_FIGURES "[ Heap: {heapUsedBytes} used of {heapLimitBytes}.]"
#define GC_FIGURES "[ Collections: {gcCount}.][ Kind: {gcKind}.]"

#define NO_KNOWN_FAULT "No known fault fits, so the change is not certain. "
#define IF_ALL_NEEDED \
	"Only if all of the work is needed would a worker thread, or doing it in parts, help."

#define MAY_BE_BY_DESIGN                                                                         \
	"Long work or a wait here may be by design: it matters only if this worker must answer " \
	"messages promptly."

/* The arguments are the members of struct cause_wording. */
#define WORDING(cause, noun, activity, explanation, advice, worker_advice)                         \
	static const struct cause_wording cause##_WORDING = { "" noun, (activity), "" explanation, \
							      "" advice, (worker_advice) }

WORDING(CAUSE_UNKNOWN, "a stall", NULL, "The evidence does not decide the cause.[ Seen: {seen}.]",
	"Watch for longer to catch it again, and read its native stack in --json.", NULL);
WORDING(CAUSE_CPU_HOG, "a computation", NULL, "Computing[, mostly in {function}][, {input}].",
	NO_KNOWN_FAULT "Look at how much this code is given, and whether it repeats work, or "
		       "searches or copies within a loop. " IF_ALL_NEEDED,
	MAY_BE_BY_DESIGN);
WORDING(CAUSE_JSON, "a JSON conversion", "converting JSON",
	"Converting JSON[ with {operation}][ {input}]" IN_PACKAGE ".",
	"Handle smaller documents, or stream them record by record.", MAY_BE_BY_DESIGN);
WORDING(CAUSE_REGEX, "a regular expression", "matching a regular expression",
	"Matching a regular expression[ {input}]" IN_PACKAGE ".",
	"Limit the input's length, and look for backtracking: repeats or alternatives that can "
	"match the same text. For untrusted input use a linear engine such as re2.",
	NULL);
WORDING(CAUSE_GC, "garbage collection", "collecting garbage",
	"Garbage collection.[ This line makes {allocatedPercent}% of what is allocated.]" GC_FIGURES
		HEAP_FIGURES,
	"Allocate and keep fewer objects: work in batches, and bound caches. A full collection "
	"takes longer the more is alive.",
	NULL);
WORDING(CAUSE_SYNC_IO, "synchronous I/O", "in synchronous I/O",
	"Synchronous I/O[ ({call})][ on {path}]" IN_PACKAGE
	".[ In all, that turn read and wrote {bytes}.]",
	"Use the fs.promises form of this call, or keep its result.", MAY_BE_BY_DESIGN);
WORDING(CAUSE_CRYPTO, "cryptography", "in cryptography",
	"Synchronous cryptography[ ({operation})]" IN_PACKAGE ".",
	"Keep the results that repeat. Else use crypto.subtle, which runs in the thread pool, or a "
	"worker thread.",
	MAY_BE_BY_DESIGN);
WORDING(CAUSE_COMPRESSION, "compression", "compressing or decompressing",
	"Synchronous compression[ ({codec})]" IN_PACKAGE ".",
	"Use the asynchronous call or a stream, which run in the thread pool, or compress ahead of "
	"time.",
	MAY_BE_BY_DESIGN);
WORDING(CAUSE_CHILD_PROCESS, "a child process", "starting child processes",
	"Starting or waiting for a child process[: {command}].[ The parent has {rssBytes} "
	"resident.]",
	"Replace execSync, execFileSync or spawnSync with the asynchronous form. If it already is, "
	"the fork is the cost: spawn from a small helper process.",
	NULL);
WORDING(CAUSE_MODULE_LOAD, "module loading", "loading modules", "Loading and compiling modules.",
	"Load it at start-up, before taking traffic, and leave it in the module cache.", NULL);
WORDING(CAUSE_LOCK_WAIT, "a blocking wait", "going to sleep and waking",
	"Asleep, waiting[ ({waitedOn})][ in {library}][ on {path}]" IN_PACKAGE ".",
	"Find who holds it and for how long, and wait asynchronously or in a worker thread.",
	"A wait here may be by design, as in a pool's idle worker.");
WORDING(CAUSE_STDOUT, "blocked output", "writing to standard output or error",
	"Writing to standard output or error[ ({descriptor})]" IN_PACKAGE
	", which blocks until the data is taken.",
	"Check that whatever reads the output keeps up. Log less, or through a logger that writes "
	"asynchronously.",
	NULL);
WORDING(CAUSE_MICROTASKS, "a flood of microtasks", NULL,
	"Promise or nextTick jobs kept queueing more[ from {function}], so timers and I/O never "
	"got a turn.[ At least {callbacksAtLeast} jobs ran.]",
	"Awaiting a settled promise does not yield to the loop. Every few milliseconds, await "
	"setImmediate() from node:timers/promises.",
	NULL);
WORDING(CAUSE_EXCEPTIONS, "a storm of exceptions", "throwing errors",
	"Throwing errors and building their stack traces[ in {function}][, through the package "
	"{calledPackage}].",
	"Return a value for expected failures in place of throwing. Read error.stack only when "
	"needed (--enable-source-maps makes it far slower), or lower Error.stackTraceLimit.",
	NULL);
WORDING(CAUSE_INFINITE_LOOP, "an endless loop", NULL,
	"JavaScript has run without yielding[ for {ageMs}][, over {lines}].[ Busy in the package "
	"{calledPackage}.][ Busy with: {operation}.][ Busy in {library}.] It may never end.",
	"Check the loop's exit condition: nothing that a timer, promise or I/O would change can "
	"change while it runs. If it never ends, only a restart frees it.",
	"Long work here may be by design; if not, check the loop's exit condition.");
WORDING(CAUSE_OVERLOAD, "an overloaded turn", NULL,
	"Many short callbacks[ (at least {callbacksAtLeast})] ran in one turn, and no single one "
	"is to blame.[ Busiest: {callbacks}.]",
	"Limit concurrency, spread out timers that fire together, shed load, or add processes.",
	NULL);
WORDING(CAUSE_FULL_POOL, "a full thread pool", NULL,
	"Every thread of libuv's pool[ ({poolThreads})] was busy[, with {filledBy}]. Files, name "
	"lookups, crypto and zlib all wait for it[; up to {queueLength} were queued].",
	"Run fewer of these at once than the pool has threads, or move them to worker threads. A "
	"larger UV_THREADPOOL_SIZE lets other work pass, but adds no CPU.",
	NULL);
WORDING(CAUSE_MEMORY_GROWTH, "growing memory", NULL, "Memory keeps growing.",
	"Run `loopscope heap PID`: it names what grows and who holds it, with no pause.", NULL);
WORDING(CAUSE_OUT_OF_MEMORY, "a lack of memory", NULL, "Memory ran out.",
	"Run `loopscope heap PID` on the next process while it grows, or leave `loopscope agent` "
	"running: each names what grows and who holds it, with no pause.",
	NULL);
WORDING(CAUSE_TIMER_STORM, "a storm of timers", NULL,
	"A timer with a delay of 1 ms runs constantly, and uses the CPU whether or not there is "
	"work.",
	"Check its delay: one that is missing, 0, NaN or over 2147483647 ms (24.8 days) becomes 1 "
	"ms. If it polls, wait for the event, or poll less often.",
	NULL);
WORDING(CAUSE_N_PLUS_ONE, "a call for each row", NULL,
	"One request sends the same statement again and again[, to {target}], so its time grows "
	"with "
	"the number of rows.[ These calls take {perRequestMs} of each request.]",
	"Send one statement for all rows in place of one for each: collect the keys and use IN, a "
	"JOIN or a multi-row INSERT. Promise.all only overlaps the calls, and fills the pool. "
	"Across "
	"resolvers or helpers, batch with DataLoader.",
	NULL);
WORDING(CAUSE_SLOW_QUERY, "a slow query", NULL,
	"The wait is for the server[ at {target}], not for Node.",
	"Run the statement with EXPLAIN ANALYZE: look for a scan of a whole table, and add an "
	"index on "
	"what it filters, joins or sorts by. If it is quick by itself, look for a lock that it "
	"waits "
	"for.",
	NULL);
WORDING(CAUSE_POOL_EXHAUSTED, "a full pool of connections", NULL,
	"The pool's connections[ to {target}] are all in use, and calls have to wait for one.",
	"Raise the pool's size, as far as the server's limit on connections allows for all "
	"instances "
	"together, or make the calls fewer or quicker.",
	NULL);
WORDING(CAUSE_THROTTLED, "CPU throttling", NULL,
	"the cgroup[ {cgroup}] used up its CPU quota[ of {quotaMs} in every {periodMs}], and the "
	"kernel held the loop back.",
	"Raise or remove the CPU limit. A burst can use up a period's quota at a low average load, "
	"and every thread in the cgroup draws on it.",
	NULL);
WORDING(CAUSE_STARVED, "a CPU shortage", NULL,
	"the loop was ready to run, but other tasks had the CPU.",
	"Move or limit what competes for the CPU, raise this service's CPU weight, or add CPUs.",
	NULL);
WORDING(CAUSE_PAGING, "paging", NULL,
	"the loop waited for the kernel to reclaim memory or bring it back from disk.[ Major "
	"faults: {majorFaults}.][ Resident: {rssBytes}.]",
	"Give the host or container more memory, or keep the process smaller than what it has.",
	NULL);
WORDING(CAUSE_STOPPED, "a stop of the process", NULL, "the process was stopped[ ({stoppedBy})].",
	"Find what stops it: a signal, a debugger or the cgroup freezer.", NULL);

#define AS_WORDING(cause, ...) [cause] = &cause##_WORDING,
const struct cause_wording *const cause_wordings[CAUSE_CNT] = { CAUSES(AS_WORDING) };

static const struct special_case special_explanations[] = {
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing in Node itself ({operation})[, called through the package {calledPackage}]." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Native code computing in {library}[, called through the package {calledPackage}]." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing in the package {calledPackage}, under its {calledFunction}, mostly in the "
	  "built-in {builtin}[, {input}]." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing in the built-in {builtin}[, {input}][, called through the package "
	  "{calledPackage}]." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing" IN_PACKAGE ", with a flat profile: the time is spread over {flatFunctions} "
	  "functions or more, and none stands out." },
	{ CAUSE_TIMER_STORM, IF_TERM(EVIDENCE_DELAY, TERM_OUT_OF_RANGE),
	  "This timer runs constantly. Its delay is over 2147483647 ms (24.8 days), so Node makes "
	  "it 1 ms, with a TimeoutOverflowWarning each time." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing in the package {calledPackage}[, under its {calledFunction}][, {input}]." },
	{ CAUSE_CPU_HOG, IF_FILLED, "Computing in Node's {calledFunction}[, {input}]." },
	{ CAUSE_REGEX, IF_FILLED,
	  "Matching the regular expression /{regex}/[ {input}]" IN_PACKAGE "." },
	{ CAUSE_GC, IF_HEAP_FULL,
	  "The heap is nearly full[ ({heapUsedBytes} of {heapLimitBytes})], so garbage collection "
	  "keeps running. This line allocated {keptPercent}% of what was kept." GC_FIGURES },
	{ CAUSE_GC, IF_HEAP_FULL,
	  "The heap is nearly full[ ({heapUsedBytes} of {heapLimitBytes})], so garbage collection "
	  "keeps running. The line that it interrupted only happened to allocate." GC_FIGURES },
	{ CAUSE_SYNC_IO, IF_FILLED, "Waiting for a synchronous {operation}" IN_PACKAGE "." },
	{ CAUSE_CHILD_PROCESS, IF_TERM(EVIDENCE_OPERATION, TERM_FORK),
	  "Forking[ to start {command}], which copies the page tables of the whole process[ "
	  "({rssBytes} resident)]." },
	{ CAUSE_MODULE_LOAD, IF_FILLED, "Loading and compiling the module {module}." },
	{ CAUSE_FULL_POOL, IF_FILLED,
	  "Name lookups may take {lookupThreads} of the {poolThreads} threads of libuv's pool, and "
	  "those were all busy. More lookups[, up to {queueLength},] had to wait, and so did the "
	  "connections that needed them." },
	{ CAUSE_STARVED, IF_FILLED,
	  "the loop was ready to run, but other tasks had the CPU, among them {heldBy}." },
};

/* Where no row of advice fits. */
static const struct special_case special_advice[] = {
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "No one of its {flatFunctions} functions is worth tuning. Do less of this work, by "
	  "keeping results or redoing only what changed, or move it whole to a worker or a build "
	  "step." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  NO_KNOWN_FAULT "Look at how much this call gives {calledPackage}, and whether its result "
			 "could be kept. " IF_ALL_NEEDED },
};

/* Yielding cures a long turn, but saves nothing where turns are short. */
static const struct special_case advisory_advice[] = {
	{ CAUSE_CPU_HOG, IF_FILLED,
	  NO_KNOWN_FAULT "It limits throughput: look at whether it repeats work whose result could "
			 "be kept. If not, more processes share the load." },
	{ CAUSE_JSON, IF_FILLED,
	  "Handle smaller documents, and keep results in place of converting the same data "
	  "again." },
	{ CAUSE_REGEX, IF_FILLED,
	  "Match less often or on shorter input, anchor the pattern, or use string methods." },
};

static bool fits(const struct special_case *row, const struct blame *blame)
{
	const struct evidence *evidence = &blame->evidence;

	return row->cause == blame->cause &&
	       (!row->when.term || row->when.term == evidence->terms[row->when.key]) &&
	       (!row->when.near_heap_limit || evidence->near_heap_limit);
}

/* The first special case that fits, or else `usual`, which may be NULL. */
static char *choose(const struct special_case *rows, size_t row_cnt, const char *usual,
		    const struct blame *blame)
{
	char *text = NULL;

	for (size_t i = 0; i < row_cnt && !text; i++)
		if (fits(&rows[i], blame))
			text = phrase_fill(rows[i].pattern, &blame->evidence);
	if (text || !usual)
		return text;
	return phrase_fill(usual, &blame->evidence) ?: must_strdup(usual);
}

static char *explain(const struct blame *blame, const struct advice_row *row)
{
	char *text = choose(special_explanations, ARRAY_SIZE(special_explanations),
			    cause_wordings[blame->cause]->explanation, blame);

	if (blame->cause == CAUSE_TIMER_STORM && !blame->culprit)
		format_append(&text,
			      " The samples do not show which: watch for longer, or look at each "
			      "setInterval and setTimeout whose delay is computed.");
	text = format_join(text, " ", phrase_fill("{growth}", &blame->evidence));
	return format_join(text, " ",
			   row && row->why ? phrase_fill(row->why, &blame->evidence) : NULL);
}

static char *usual_advice(const struct blame *blame)
{
	return choose(special_advice, ARRAY_SIZE(special_advice),
		      cause_wordings[blame->cause]->advice, blame);
}

/* NULL without a row. */
static char *row_advice(const struct advice_row *row, const struct blame *blame,
			enum loop_role role)
{
	if (!row)
		return NULL;

	const struct frame *line = blame->evidence.clues.hot_line;
	const char *fix = role == LOOP_WORKER && row->worker_fix ? row->worker_fix : row->fix;
	char *text = phrase_fill(fix, &blame->evidence);

	/* What the application can do comes first. */
	if (text && row->changes_hot_line && line && line->package && line->url) {
		const char *called = blame->evidence.texts[EVIDENCE_CALLED_PACKAGE];
		const char *function = blame->evidence.texts[EVIDENCE_CALLED_FUNCTION];

		text = format_join(
			must_format("That code (%s:%u) runs within %s. Call %s less often or with "
				    "less data, or look for a release or an option that avoids it. "
				    "To patch it:",
				    text_basename(line->url), line->at.line,
				    called ?: line->package, function ?: "it"),
			" ", text);
	}
	if (text && row->code)
		format_append(&text, " For example: `%s`.", row->code);
	return text;
}

/* Borrows from `blame`. */
static struct blame read_as(const struct blame *blame, enum cause cause)
{
	struct blame other = *blame;

	other.cause = cause;
	return other;
}

char *wording_explain(const struct blame *blame)
{
	if (cause_has(blame->cause, OF_MEMORY))
		return memory_wording_explain(blame);
	if (cause_has(blame->cause, OF_CALLS))
		return wording_explain_calls(blame);

	struct blame machine = read_as(blame, blame->evidence.machine_cause);
	char *text = explain(blame, advice_for(blame));

	if (blame_clears_code(blame))
		return format_join(must_strdup("Not the code's fault:"), " ", text);
	return format_join(text, " ",
			   machine.cause ? wording_machine_share(blame, explain(&machine, NULL))
					 : NULL);
}

static char *advise(const struct blame *blame, enum loop_role role)
{
	struct blame machine = read_as(blame, blame->evidence.machine_cause);
	char *text = row_advice(advice_for(blame), blame, role);

	if (blame->cause == CAUSE_INFINITE_LOOP)
		return format_join(usual_advice(blame), " It may only be slow. ", text);
	if (!text)
		text = usual_advice(blame);
	/* The machine's remedy is worth its room where it would save more than the code's. */
	if (machine.cause && blame->share_ns[machine.cause] > blame->share_ns[blame->cause])
		return format_join(text, " As for the machine: ", usual_advice(&machine));
	return text;
}

char *wording_advise(const struct blame *blame, enum loop_role role)
{
	const char *for_worker = cause_wordings[blame->cause]->worker_advice;
	const struct advice_row *row = advice_for(blame);

	if (cause_has(blame->cause, OF_MEMORY))
		return memory_wording_advice(blame, role);
	if (cause_has(blame->cause, OF_CALLS))
		return wording_advise_calls(blame);
	if (role == LOOP_MAIN || cause_is_environment(blame->cause))
		return advise(blame, role);
	/* Wasted work is worth mending on any thread; a call that blocks may be meant to. */
	return format_join(must_strdup("A worker does not block the main loop."), " ",
			   for_worker && !(row && row->why) ? must_strdup(for_worker)
							    : advise(blame, role));
}

char *wording_advise_advisory(const struct advisory *advisory)
{
	const struct blame *blame = &advisory->blame;
	char *text = NULL;

	if (!advice_for(blame))
		text = choose(advisory_advice, ARRAY_SIZE(advisory_advice), NULL, blame);
	return text ?: wording_advise(blame, advisory->loop.role);
}

char *wording_advisory_size(const struct advisory *advisory)
{
	if (cause_has(advisory->blame.cause, OF_MEMORY))
		return memory_wording_size(&advisory->blame, advisory->loop.role);
	return must_format("%s of the time (%s), %s of the ordinary work",
			   format_percent(advisory->percentage).text,
			   format_duration(advisory->total_ns).text,
			   format_percent(advisory->busy_percentage).text);
}

char *wording_no_stall(const struct report *report)
{
	return must_format("No stall of %s or more in %s",
			   format_duration(report->threshold_ns).text,
			   format_duration(report_covered_ns(report)).text);
}
