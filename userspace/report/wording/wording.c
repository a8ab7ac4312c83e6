/*
 * The wording of every cause. The first row that fits is used: its cause matches, the evidence
 * under `key` is known and holds `part` in any case, and its pattern (see phrase.h) can be filled.
 * Each cause ends with a row that needs no evidence. The machine's explanations are clauses.
 */
#include "userspace/report/wording/wording.h"

#include <string.h>

#include "userspace/report/wording/format.h"
#include "userspace/report/wording/phrase.h"

struct wording {
	enum cause cause;
	const char *key, *part; /* NULL: any */
	const char *pattern;
};

#define ALWAYS NULL, NULL
#define KNOWN(key) (key), NULL
#define HOLDS(key, part) (key), (part)

#define IN_PACKAGE "[ in the package {package}]"
#define HEAP_FIGURES "[ Heap: {heapUsedBytes} used of {heapLimitBytes}.]"
#define GC_FIGURES "[ Collections: {gcCount}.][ Kind: {gcKind}.]"

static const struct wording explanations[] = {
	{ CAUSE_UNKNOWN, ALWAYS, "The evidence does not decide the cause.[ Seen: {seen}.]" },
	{ CAUSE_CPU_HOG, ALWAYS,
	  "Computing in Node itself ({operation})[, called through the package {package}]." },
	{ CAUSE_CPU_HOG, ALWAYS,
	  "Native code computing in {library}[, called through the package {package}]." },
	{ CAUSE_CPU_HOG, ALWAYS,
	  "Computing in the built-in {builtin}[, called through the package {package}]." },
	{ CAUSE_CPU_HOG, ALWAYS, "Computing[, mostly in {function}]" IN_PACKAGE "." },
	{ CAUSE_JSON, ALWAYS, "Converting JSON[ with {operation}]" IN_PACKAGE "." },
	{ CAUSE_REGEX, ALWAYS, "Matching the regular expression /{regex}/" IN_PACKAGE "." },
	{ CAUSE_REGEX, ALWAYS, "Matching a regular expression" IN_PACKAGE "." },
	{ CAUSE_GC, KNOWN("nearHeapLimit"),
	  "The heap is nearly full[ ({heapUsedBytes} of {heapLimitBytes})], so garbage collection "
	  "keeps running. The line that it interrupted only happened to allocate." GC_FIGURES },
	{ CAUSE_GC, ALWAYS, "Garbage collection." GC_FIGURES HEAP_FIGURES },
	{ CAUSE_SYNC_IO, ALWAYS, "Waiting for a synchronous {operation}" IN_PACKAGE "." },
	{ CAUSE_SYNC_IO, ALWAYS,
	  "Synchronous I/O[ ({call})][ of {bytes}][ on {path}]" IN_PACKAGE "." },
	{ CAUSE_CRYPTO, ALWAYS, "Synchronous cryptography[ ({operation})]" IN_PACKAGE "." },
	{ CAUSE_COMPRESSION, ALWAYS, "Synchronous compression[ ({codec})]" IN_PACKAGE "." },
	{ CAUSE_CHILD_PROCESS, HOLDS("operation", "fork"),
	  "Forking[ to start {command}], which copies the page tables of the whole process"
	  "[ ({rssBytes} resident)]." },
	{ CAUSE_CHILD_PROCESS, ALWAYS,
	  "Starting or waiting for a child process[: {command}].[ The parent has {rssBytes} "
	  "resident.]" },
	{ CAUSE_MODULE_LOAD, ALWAYS, "Loading and compiling the module {module}." },
	{ CAUSE_MODULE_LOAD, ALWAYS, "Loading and compiling modules." },
	{ CAUSE_LOCK_WAIT, ALWAYS,
	  "Asleep, waiting[ ({waitedOn})][ in {library}][ on {path}]" IN_PACKAGE "." },
	{ CAUSE_STDOUT, ALWAYS,
	  "Writing to standard output or error[ ({descriptor})]" IN_PACKAGE
	  ", which blocks until the data is taken." },
	{ CAUSE_MICROTASKS, ALWAYS,
	  "Promise or nextTick jobs kept queueing more[ from {function}], so timers and I/O never "
	  "got a turn.[ At least {callbacksAtLeast} jobs ran.]" },
	{ CAUSE_EXCEPTIONS, ALWAYS,
	  "Throwing errors and building their stack traces[ in {function}][, through the package "
	  "{package}]." },
	{ CAUSE_INFINITE_LOOP, ALWAYS,
	  "JavaScript has run without yielding[ for {ageMs}][, over {lines}]."
	  "[ Busy in the package {package}.][ Busy with: {operation}.][ Busy in {library}.] It may "
	  "never end." },
	{ CAUSE_OVERLOAD, ALWAYS,
	  "Many short callbacks[ (at least {callbacksAtLeast})] ran in one turn, and no single one "
	  "is to blame.[ Busiest: {callbacks}.]" },
	{ CAUSE_FULL_POOL, ALWAYS,
	  "Name lookups may take {lookupThreads} of the {poolThreads} threads of libuv's pool, and "
	  "those were all busy. More lookups[, up to {queueLength},] had to wait, and so did the "
	  "connections that needed them." },
	{ CAUSE_FULL_POOL, ALWAYS,
	  "Every thread of libuv's pool[ ({poolThreads})] was busy[, with {filledBy}]. Files, name "
	  "lookups, crypto and zlib all wait for it[; up to {queueLength} were queued]." },
	{ CAUSE_THROTTLED, ALWAYS,
	  "the cgroup[ {cgroup}] used up its CPU quota[ of {quotaMs} in every {periodMs}], and "
	  "the kernel held the loop back." },
	{ CAUSE_STARVED, ALWAYS, "the loop was ready to run, but {heldBy} had the CPU." },
	{ CAUSE_STARVED, ALWAYS, "the loop was ready to run, but other tasks had the CPU." },
	{ CAUSE_PAGING, ALWAYS,
	  "the loop waited for the kernel to reclaim memory or bring it back from "
	  "disk.[ Major faults: {majorFaults}.][ Resident: {rssBytes}.]" },
	{ CAUSE_STOPPED, ALWAYS, "the process was stopped[ ({stoppedBy})]." },
};

#define AWAIT_THE_PEER                                                                         \
	"The loop waits for another process or host. Use an asynchronous client, or move the " \
	"call to a worker thread."

static const struct wording advice[] = {
	{ CAUSE_UNKNOWN, ALWAYS,
	  "Watch for longer to catch it again, and read its native stack in --json." },

	{ CAUSE_CPU_HOG, HOLDS("operation", "snapshot"),
	  "A heap snapshot stops the thread until it is done. Take it from an instance that is out "
	  "of traffic, or use the sampling heap profiler (--heap-prof)." },
	{ CAUSE_CPU_HOG, HOLDS("operation", "clone"),
	  "postMessage and structuredClone copy every object, and so does the thread that receives "
	  "them. Copy less at once, or transfer an ArrayBuffer." },
	{ CAUSE_CPU_HOG, HOLDS("operation", "context"),
	  "Each vm context builds all of JavaScript's globals anew. Create one, compile a "
	  "vm.Script once, and reuse both." },
	{ CAUSE_CPU_HOG, HOLDS("operation", "compiling"),
	  "eval, new Function and vm.Script compile on the loop. Compile each template, schema or "
	  "script once, and keep the result." },
	{ CAUSE_CPU_HOG, HOLDS("operation", "report"),
	  "A diagnostic report visits every handle, CPU and worker. Take one at start-up and keep "
	  "what you need of it." },
	{ CAUSE_CPU_HOG, HOLDS("operation", "concat"),
	  "Buffer.concat copies all that it is given. Collect the chunks in an array and join them "
	  "once, or stream them." },
	{ CAUSE_CPU_HOG, HOLDS("package", "bcryptjs"),
	  "bcryptjs computes on the loop, in its asynchronous calls too. Use those of the native "
	  "bcrypt package, which run in the thread pool." },
	{ CAUSE_CPU_HOG, HOLDS("library", "sqlite"),
	  "The query runs on the loop. Check it with EXPLAIN QUERY PLAN and add an index, or move "
	  "the database to a worker thread." },
	{ CAUSE_CPU_HOG, HOLDS("library", "icu"),
	  "Building a locale or time-zone formatter is slow. Create one Intl object and reuse it, "
	  "in place of a toLocaleString or time-zone call for each item." },
	{ CAUSE_CPU_HOG, HOLDS("builtin", "unshift"),
	  "unshift moves every element of the array. Push, and reverse once at the end." },
	{ CAUSE_CPU_HOG, HOLDS("builtin", "shift"),
	  "On a large array, shift moves every element. Walk it with an index, or use a deque." },
	{ CAUSE_CPU_HOG, HOLDS("builtin", "sort"),
	  "Sort less: keep the data in order, compute sort keys once, or let the database sort." },
	{ CAUSE_CPU_HOG, ALWAYS,
	  "Give {package} less to do in one call, cache its results, or call it from a worker "
	  "thread." },
	{ CAUSE_CPU_HOG, ALWAYS,
	  "Do less in one go: split the work and yield with setImmediate, or move it to a worker "
	  "thread." },

	{ CAUSE_JSON, HOLDS("operation", "parse"),
	  "Parse less at once: limit the input's size, keep the parsed result, or stream it (one "
	  "record a line, or a streaming parser)." },
	{ CAUSE_JSON, HOLDS("operation", "stringify"),
	  "Serialise less at once: paginate, keep the finished string, or write it out record by "
	  "record." },
	{ CAUSE_JSON, ALWAYS, "Handle smaller documents, or stream them record by record." },

	{ CAUSE_REGEX, ALWAYS,
	  "Limit the input's length, and look for backtracking: nested or overlapping repeats such "
	  "as (a+)+ or (\\w+\\s?)*. For untrusted input use a linear engine such as RE2." },

	{ CAUSE_GC, KNOWN("nearHeapLimit"),
	  "Find what is retained by comparing two heap snapshots. If it is all needed, raise "
	  "--max-old-space-size." },
	{ CAUSE_GC, HOLDS("gcKind", "scavenge"),
	  "Allocate fewer objects here, or give them more room with --max-semi-space-size." },
	{ CAUSE_GC, ALWAYS,
	  "Allocate and keep fewer objects: work in batches, and bound caches. A full collection "
	  "takes longer the more is alive." },

	{ CAUSE_SYNC_IO, HOLDS("operation", "dns"),
	  "Check the resolver, and look names up with dns.promises. process.report looks up every "
	  "open socket: set process.report.excludeNetwork, or take one report at start-up." },
	{ CAUSE_SYNC_IO, HOLDS("operation", "user"),
	  "The user database may be remote (LDAP, SSSD). Look the user up once, at start-up." },
	{ CAUSE_SYNC_IO, HOLDS("descriptor", "socket"), AWAIT_THE_PEER },
	{ CAUSE_SYNC_IO, HOLDS("call", "poll"), AWAIT_THE_PEER },
	{ CAUSE_SYNC_IO, HOLDS("call", "select"), AWAIT_THE_PEER },
	{ CAUSE_SYNC_IO, HOLDS("library", "sqlite"),
	  "Group writes into one transaction and use WAL mode, or move the database to a worker "
	  "thread." },
	{ CAUSE_SYNC_IO, HOLDS("call", "fsync"),
	  "Flush with the asynchronous filehandle.sync(), and once for a batch of writes." },
	{ CAUSE_SYNC_IO, HOLDS("call", "write"),
	  "Write with fs.promises or a write stream, and batch small writes." },
	{ CAUSE_SYNC_IO, HOLDS("call", "read"),
	  "Read with fs.promises or a stream. If it rarely changes, read it once and keep it." },
	{ CAUSE_SYNC_IO, ALWAYS, "Use the fs.promises form of this call, or keep its result." },

	{ CAUSE_CRYPTO, HOLDS("operation", "tls context"),
	  "Certificates and keys given as ca, cert, key or pfx are parsed for each connection. "
	  "Call tls.createSecureContext() once, pass it as secureContext, and keep connections "
	  "alive." },
	{ CAUSE_CRYPTO, HOLDS("operation", "handshake"),
	  "Keep connections alive and resume sessions, or end TLS in a proxy. ECDSA keys cost a "
	  "server less than RSA keys." },
	{ CAUSE_CRYPTO, HOLDS("operation", "bcrypt"),
	  "Use the asynchronous hash() and compare(), which run in the thread pool." },
	{ CAUSE_CRYPTO, HOLDS("operation", "pbkdf2"),
	  "Use the asynchronous crypto.pbkdf2(), which runs in the thread pool." },
	{ CAUSE_CRYPTO, HOLDS("operation", "scrypt"),
	  "Use the asynchronous crypto.scrypt(), which runs in the thread pool." },
	{ CAUSE_CRYPTO, HOLDS("operation", "gen"),
	  "Generate keys and primes ahead of time, or with the asynchronous form of the call." },
	{ CAUSE_CRYPTO, HOLDS("operation", "sign"),
	  "Give crypto.sign() or crypto.verify() a callback, so that it runs in the thread pool, "
	  "and parse the key once into a KeyObject." },
	{ CAUSE_CRYPTO, HOLDS("operation", "hash"),
	  "Hash large data as a stream, or with crypto.subtle.digest(), which runs in the thread "
	  "pool." },
	{ CAUSE_CRYPTO, ALWAYS,
	  "Use the asynchronous form of the call or crypto.subtle, or move it to a worker "
	  "thread." },

	{ CAUSE_COMPRESSION, HOLDS("codec", "brotli"),
	  "Use the asynchronous call or a stream. When compressing, lower BROTLI_PARAM_QUALITY: "
	  "the default of 11 is far too slow for responses." },
	{ CAUSE_COMPRESSION, ALWAYS,
	  "Use the asynchronous call or a stream, which run in the thread pool, or compress "
	  "ahead of time." },

	{ CAUSE_CHILD_PROCESS, HOLDS("operation", "fork"),
	  "Even an asynchronous spawn forks on the loop. Spawn from a small helper process started "
	  "early, or keep one child running." },
	{ CAUSE_CHILD_PROCESS, ALWAYS,
	  "Replace execSync, execFileSync or spawnSync with the asynchronous form. If it already "
	  "is, the fork is the cost: spawn from a small helper process." },

	{ CAUSE_MODULE_LOAD, ALWAYS,
	  "Load it at start-up, before taking traffic, and leave it in the module cache." },

	{ CAUSE_LOCK_WAIT, HOLDS("library", "sqlite"),
	  "Another connection holds the database. Keep its transactions short and use WAL mode, or "
	  "move the database to a worker thread." },
	{ CAUSE_LOCK_WAIT, HOLDS("package", "sonic-boom"),
	  "The logger sleeps and retries while its reader is behind. Log asynchronously "
	  "(sync: false), log less, or fix the reader." },
	{ CAUSE_LOCK_WAIT, HOLDS("package", "pino"),
	  "The logger sleeps and retries while its reader is behind. Log asynchronously "
	  "(sync: false), log less, or fix the reader." },
	{ CAUSE_LOCK_WAIT, HOLDS("package", "atomic-sleep"),
	  "A logger sleeps like this while its reader is behind. Log asynchronously "
	  "(sync: false), log less, or fix the reader." },
	{ CAUSE_LOCK_WAIT, ALWAYS,
	  "{package} puts the thread to sleep in this call. Use its asynchronous form, or call it "
	  "from a worker thread." },
	{ CAUSE_LOCK_WAIT, HOLDS("waitedOn", "atomics"),
	  "Use Atomics.waitAsync or a message from the other thread; to pause, await a timer." },
	{ CAUSE_LOCK_WAIT, HOLDS("waitedOn", "sleep"), "Await a timer in place of sleeping." },
	{ CAUSE_LOCK_WAIT, ALWAYS,
	  "Find who holds it and for how long, and wait asynchronously or in a worker thread." },

	{ CAUSE_STDOUT, HOLDS("descriptor", "terminal"),
	  "The terminal is slow or paused (Ctrl-S, a stalled SSH session). Send the output to a "
	  "file or a log collector, and log less." },
	{ CAUSE_STDOUT, HOLDS("descriptor", "file"),
	  "Output to a file is written synchronously. Log less, or through a logger that buffers "
	  "and writes asynchronously." },
	{ CAUSE_STDOUT, ALWAYS,
	  "Check that whatever reads the output keeps up. Log less, or through a logger that "
	  "writes asynchronously." },

	{ CAUSE_MICROTASKS, ALWAYS,
	  "Awaiting a settled promise does not yield to the loop. Every few milliseconds, await "
	  "setImmediate() from node:timers/promises." },

	{ CAUSE_EXCEPTIONS, HOLDS("operation", "source"),
	  "With --enable-source-maps, each read of error.stack translates every frame. Read it "
	  "less often, or drop the flag and translate the logs later." },
	{ CAUSE_EXCEPTIONS, ALWAYS,
	  "Return a value for expected failures in place of throwing. Read error.stack only when "
	  "needed (--enable-source-maps makes it far slower), or lower Error.stackTraceLimit." },

	{ CAUSE_INFINITE_LOOP, ALWAYS,
	  "Check the loop's exit condition: nothing that a timer, promise or I/O would change can "
	  "change while it runs. If it never ends, only a restart frees it." },

	{ CAUSE_OVERLOAD, ALWAYS,
	  "Limit concurrency, spread out timers that fire together, shed load, or add processes." },

	{ CAUSE_FULL_POOL, HOLDS("workClass", "dns"),
	  "Check the resolver and the search domains. Keep connections alive, cache lookups, or "
	  "use dns.resolve(), which needs no thread. A larger UV_THREADPOOL_SIZE also helps." },
	{ CAUSE_FULL_POOL, HOLDS("workClass", "file"),
	  "Find what makes these files slow, such as a network mount or a pipe. Run fewer such "
	  "calls at once, or start Node with a larger UV_THREADPOOL_SIZE." },
	{ CAUSE_FULL_POOL, ALWAYS,
	  "Run fewer of these at once than the pool has threads, or move them to worker threads. "
	  "A larger UV_THREADPOOL_SIZE lets other work pass, but adds no CPU." },

	{ CAUSE_THROTTLED, ALWAYS,
	  "Raise or remove the CPU limit. A burst can use up a period's quota at a low average "
	  "load, and every thread in the cgroup draws on it." },
	{ CAUSE_STARVED, ALWAYS,
	  "Move or limit what competes for the CPU, raise this service's CPU weight, or add "
	  "CPUs." },
	{ CAUSE_PAGING, ALWAYS,
	  "Give the host or container more memory, or keep the process smaller than what it has." },
	{ CAUSE_STOPPED, HOLDS("stoppedBy", "debugger"), "Detach the debugger or tracer." },
	{ CAUSE_STOPPED, HOLDS("stoppedBy", "freez"),
	  "Find what freezes its cgroup: docker pause, a checkpoint, or a platform that suspends "
	  "idle instances." },
	{ CAUSE_STOPPED, HOLDS("stoppedBy", "signal"),
	  "Find what sends SIGSTOP or SIGTSTP (Ctrl-Z, a CPU limiter). SIGCONT resumes it." },
	{ CAUSE_STOPPED, ALWAYS,
	  "Find what stops it: a signal, a debugger or the cgroup freezer." },
};

/* Tried before `advice`. Yielding cures a long turn, but saves nothing where turns are short. */
static const struct wording advisory_advice[] = {
	{ CAUSE_CPU_HOG, ALWAYS,
	  "It limits throughput. Make it cheaper, cache its results, or run more processes." },
	{ CAUSE_JSON, ALWAYS,
	  "Handle smaller documents, and keep results in place of converting the same data "
	  "again." },
	{ CAUSE_REGEX, ALWAYS,
	  "Match less often or on shorter input, anchor the pattern, or use string methods." },
};

static bool fits(const struct wording *row, const struct verdict *verdict)
{
	char *value;
	bool found;

	if (row->cause != verdict->cause)
		return false;
	if (!row->key)
		return true;
	value = phrase_value(&verdict->evidence, row->key);
	found = value && (!row->part || strcasestr(value, row->part));
	free(value);
	return found;
}

/* NULL if no row fits. */
static char *choose(const struct wording *rows, size_t row_cnt, const struct verdict *verdict)
{
	char *text = NULL;

	for (size_t i = 0; i < row_cnt && !text; i++)
		if (fits(&rows[i], verdict))
			text = phrase_fill(rows[i].pattern, &verdict->evidence);
	return text;
}

/* Borrows from `verdict`. */
static struct verdict read_as(const struct verdict *verdict, enum cause cause)
{
	struct verdict other = *verdict;

	other.cause = cause;
	return other;
}

char *wording_explain(const struct verdict *verdict)
{
	char *usual = choose(explanations, ARRAY_SIZE(explanations), verdict), *text;

	if (!cause_is_environment(verdict->cause))
		return usual;
	if (verdict_clears_code(verdict)) {
		text = must_format("Not the code's fault: %s", usual);
	} else {
		struct verdict own = read_as(verdict, verdict->evidence.own_cause);
		char *work = choose(explanations, ARRAY_SIZE(explanations), &own);

		text = must_format("The code alone took %s. %s It took longer still because %s",
				   format_duration(own.evidence.numbers[EVIDENCE_OWN_NS]).text,
				   work, usual);
		free(work);
	}
	free(usual);
	return text;
}

/* The advice for one known kind of computing; NULL if the evidence shows none. */
static char *advice_for_computing(const struct verdict *verdict)
{
	struct verdict hog = read_as(verdict, CAUSE_CPU_HOG);

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		if (advice[i].key && fits(&advice[i], &hog))
			return phrase_fill(advice[i].pattern, &hog.evidence);
	return NULL;
}

/* Frees both. `second` may be NULL. */
static char *join(char *first, const char *separator, char *second)
{
	char *text = second ? must_format("%s%s%s", first, separator, second) : must_strdup(first);

	free(first);
	free(second);
	return text;
}

static char *advice_for_main_loop(const struct verdict *verdict)
{
	char *usual = choose(advice, ARRAY_SIZE(advice), verdict);

	if (verdict->cause == CAUSE_INFINITE_LOOP)
		return join(usual, " It may only be slow. ", advice_for_computing(verdict));
	if (verdict->evidence.own_cause) {
		struct verdict own = read_as(verdict, verdict->evidence.own_cause);

		return join(choose(advice, ARRAY_SIZE(advice), &own), " ", usual);
	}
	return usual;
}

/* Most advice for the main loop is to move the work to a worker, where it already is. */
static const char *worker_advice(enum cause cause)
{
	switch (cause) {
	case CAUSE_LOCK_WAIT:
		return "A wait here may be by design, as in a pool's idle worker.";
	case CAUSE_CPU_HOG:
	case CAUSE_CRYPTO:
	case CAUSE_COMPRESSION:
	case CAUSE_SYNC_IO:
	case CAUSE_JSON:
		return "Long work or a wait here may be by design: it matters only if this worker "
		       "must answer messages promptly.";
	case CAUSE_INFINITE_LOOP:
		return "Long work here may be by design; if not, check the loop's exit condition.";
	default:
		return NULL;
	}
}

char *wording_advise(const struct verdict *verdict, enum loop_role role)
{
	const char *for_worker = worker_advice(verdict->cause);
	char *usual, *text;

	if (role == LOOP_MAIN)
		return advice_for_main_loop(verdict);
	usual = choose(advice, ARRAY_SIZE(advice), verdict);
	if (cause_is_environment(verdict->cause))
		return usual;
	text = must_format("A worker does not block the main loop. %s",
			   for_worker ? for_worker : usual);
	free(usual);
	return text;
}

char *wording_advise_advisory(const struct advisory *advisory)
{
	const struct verdict *verdict = &advisory->verdict;
	char *text = verdict->cause == CAUSE_CPU_HOG ? advice_for_computing(verdict) : NULL;

	if (!text)
		text = choose(advisory_advice, ARRAY_SIZE(advisory_advice), verdict);
	return text ? text : wording_advise(verdict, advisory->loop.role);
}

char *wording_finding_size(const struct finding *finding)
{
	struct figure stalls = format_counted(finding->stall_cnt, "stall");
	struct figure delays = format_counted(finding->wake_delay_cnt, "wake delay");
	const char *first = finding->stall_cnt ? stalls.text : delays.text;
	bool both = finding->stall_cnt && finding->wake_delay_cnt;
	const char *bound = finding->may_be_longer ? "at least " : "";

	if (finding->full_pool_cnt)
		return must_format("full for %s%s; work queued for %s or more",
				   format_duration(finding->total_ns).text,
				   finding->ongoing ? " so far" : "",
				   format_duration(finding->worst_ns).text);
	if (finding_cnt(finding) == 1)
		return must_format("%s of %s%s%s", first, bound,
				   format_duration(finding->worst_ns).text,
				   finding->ongoing ? " so far" : "");
	return must_format("%s%s%s, %s%s in total, worst %s%s", first, both ? " and " : "",
			   both ? delays.text : "", bound, format_duration(finding->total_ns).text,
			   bound, format_duration(finding->worst_ns).text);
}

char *wording_advisory_size(const struct advisory *advisory)
{
	return must_format("%s of the time (%s), %s of the ordinary work",
			   format_percent(advisory->percentage).text,
			   format_duration(advisory->total_ns).text,
			   format_percent(advisory->busy_percentage).text);
}

char *wording_no_stall(const struct report *report)
{
	return must_format("No stall of %s or more in %s",
			   format_duration(report->threshold_ns).text,
			   format_duration(report->duration_ns).text);
}
