/*
 * The words for every cause. Each has one WORDING, which needs no evidence, and any number of
 * special cases. The first case whose condition holds, and whose pattern can be filled, is used
 * in its place. The explanations of the machine's causes are clauses, not sentences.
 */
#include "userspace/report/wording/wording.h"

#include <fnmatch.h>

struct special_case {
	enum cause cause;
	struct {
		enum evidence_text key;
		enum term term;
		const char *name; /* a shell pattern, for a package, built-in or system call */
		bool near_heap_limit;
	} when;
	const char *pattern;
};

/* clang-format off */
#define IF_FILLED { 0 }
#define IF_TERM(which, value) { .key = (which), .term = (value) }
#define IF_NAMED(which, shell_pattern) { .key = (which), .name = (shell_pattern) }
#define IF_HEAP_FULL { .near_heap_limit = true }
/* clang-format on */

#define IN_PACKAGE "[ in the package {package}]"
#define HEAP_FIGURES "[ Heap: {heapUsedBytes} used of {heapLimitBytes}.]"
#define GC_FIGURES "[ Collections: {gcCount}.][ Kind: {gcKind}.]"

#define MAY_BE_BY_DESIGN                                                                         \
	"Long work or a wait here may be by design: it matters only if this worker must answer " \
	"messages promptly."

/* The arguments are the members of struct cause_wording. */
#define WORDING(cause, noun, activity, explanation, advice, worker_advice)                         \
	static const struct cause_wording cause##_WORDING = { "" noun, (activity), "" explanation, \
							      "" advice, (worker_advice) }

WORDING(CAUSE_UNKNOWN, "a stall", NULL, "The evidence does not decide the cause.[ Seen: {seen}.]",
	"Watch for longer to catch it again, and read its native stack in --json.", NULL);
WORDING(CAUSE_CPU_HOG, "a computation", NULL, "Computing[, mostly in {function}]" IN_PACKAGE ".",
	"Do less in one go: split the work and yield with setImmediate, or move it to a worker "
	"thread.",
	MAY_BE_BY_DESIGN);
WORDING(CAUSE_JSON, "a JSON conversion", "converting JSON",
	"Converting JSON[ with {operation}]" IN_PACKAGE ".",
	"Handle smaller documents, or stream them record by record.", MAY_BE_BY_DESIGN);
WORDING(CAUSE_REGEX, "a regular expression", "matching a regular expression",
	"Matching a regular expression" IN_PACKAGE ".",
	"Limit the input's length, and look for backtracking: nested or overlapping repeats such "
	"as (a+)+ or (\\w+\\s?)*. For untrusted input use a linear engine such as RE2.",
	NULL);
WORDING(CAUSE_GC, "garbage collection", "collecting garbage",
	"Garbage collection." GC_FIGURES HEAP_FIGURES,
	"Allocate and keep fewer objects: work in batches, and bound caches. A full collection "
	"takes longer the more is alive.",
	NULL);
WORDING(CAUSE_SYNC_IO, "synchronous I/O", "in synchronous I/O",
	"Synchronous I/O[ ({call})][ of {bytes}][ on {path}]" IN_PACKAGE ".",
	"Use the fs.promises form of this call, or keep its result.", MAY_BE_BY_DESIGN);
WORDING(CAUSE_CRYPTO, "cryptography", "in cryptography",
	"Synchronous cryptography[ ({operation})]" IN_PACKAGE ".",
	"Use the asynchronous form of the call or crypto.subtle, or move it to a worker "
	"thread.",
	MAY_BE_BY_DESIGN);
WORDING(CAUSE_COMPRESSION, "compression", "compressing or decompressing",
	"Synchronous compression[ ({codec})]" IN_PACKAGE ".",
	"Use the asynchronous call or a stream, which run in the thread pool, or compress "
	"ahead of time.",
	MAY_BE_BY_DESIGN);
WORDING(CAUSE_CHILD_PROCESS, "a child process", "starting child processes",
	"Starting or waiting for a child process[: {command}].[ The parent has {rssBytes} "
	"resident.]",
	"Replace execSync, execFileSync or spawnSync with the asynchronous form. If it already "
	"is, the fork is the cost: spawn from a small helper process.",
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
	"Check that whatever reads the output keeps up. Log less, or through a logger that "
	"writes asynchronously.",
	NULL);
WORDING(CAUSE_MICROTASKS, "a flood of microtasks", NULL,
	"Promise or nextTick jobs kept queueing more[ from {function}], so timers and I/O never "
	"got a turn.[ At least {callbacksAtLeast} jobs ran.]",
	"Awaiting a settled promise does not yield to the loop. Every few milliseconds, await "
	"setImmediate() from node:timers/promises.",
	NULL);
WORDING(CAUSE_EXCEPTIONS, "a storm of exceptions", "throwing errors",
	"Throwing errors and building their stack traces[ in {function}][, through the package "
	"{package}].",
	"Return a value for expected failures in place of throwing. Read error.stack only when "
	"needed (--enable-source-maps makes it far slower), or lower Error.stackTraceLimit.",
	NULL);
WORDING(CAUSE_INFINITE_LOOP, "an endless loop", NULL,
	"JavaScript has run without yielding[ for {ageMs}][, over {lines}]."
	"[ Busy in the package {package}.][ Busy with: {operation}.][ Busy in {library}.] It may "
	"never end.",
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
	"Run fewer of these at once than the pool has threads, or move them to worker threads. "
	"A larger UV_THREADPOOL_SIZE lets other work pass, but adds no CPU.",
	NULL);
WORDING(CAUSE_MEMORY_GROWTH, "growing memory", NULL, "Memory keeps growing.",
	"Run `loopscope heap PID`: it names what grows and who holds it, with no pause.", NULL);
WORDING(CAUSE_OUT_OF_MEMORY, "a lack of memory", NULL, "Memory ran out.",
	"Run `loopscope heap PID` on the next process while it grows, or leave `loopscope agent` "
	"running: each names what grows and who holds it, with no pause.",
	NULL);
WORDING(CAUSE_TIMER_STORM, "a storm of timers", NULL,
	"This timer runs constantly, and uses the CPU whether or not there is work.",
	"Check its delay: one that is missing, 0, NaN or over 2147483647 ms (24.8 days) becomes "
	"1 ms. If it polls, wait for the event, or poll less often.",
	NULL);
WORDING(CAUSE_THROTTLED, "CPU throttling", NULL,
	"the cgroup[ {cgroup}] used up its CPU quota[ of {quotaMs} in every {periodMs}], and "
	"the kernel held the loop back.",
	"Raise or remove the CPU limit. A burst can use up a period's quota at a low average "
	"load, and every thread in the cgroup draws on it.",
	NULL);
WORDING(CAUSE_STARVED, "a CPU shortage", NULL,
	"the loop was ready to run, but other tasks had the CPU.",
	"Move or limit what competes for the CPU, raise this service's CPU weight, or add "
	"CPUs.",
	NULL);
WORDING(CAUSE_PAGING, "paging", NULL,
	"the loop waited for the kernel to reclaim memory or bring it back from "
	"disk.[ Major faults: {majorFaults}.][ Resident: {rssBytes}.]",
	"Give the host or container more memory, or keep the process smaller than what it has.",
	NULL);
WORDING(CAUSE_STOPPED, "a stop of the process", NULL, "the process was stopped[ ({stoppedBy})].",
	"Find what stops it: a signal, a debugger or the cgroup freezer.", NULL);

#define AS_WORDING(cause, ...) [cause] = &cause##_WORDING,
const struct cause_wording *const cause_wordings[CAUSE_CNT] = { CAUSES(AS_WORDING) };

static const struct special_case special_explanations[] = {
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing in Node itself ({operation})[, called through the package {package}]." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Native code computing in {library}[, called through the package {package}]." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing in the built-in {builtin}[, called through the package {package}]." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Computing" IN_PACKAGE ", with a flat profile: the time is spread over {flatFunctions} "
	  "functions or more, and none stands out." },
	{ CAUSE_TIMER_STORM, IF_TERM(EVIDENCE_DELAY, TERM_OUT_OF_RANGE),
	  "This timer runs constantly. Its delay is over 2147483647 ms (24.8 days), so Node makes "
	  "it 1 ms, with a TimeoutOverflowWarning each time." },
	{ CAUSE_REGEX, IF_FILLED, "Matching the regular expression /{regex}/" IN_PACKAGE "." },
	{ CAUSE_GC, IF_HEAP_FULL,
	  "The heap is nearly full[ ({heapUsedBytes} of {heapLimitBytes})], so garbage collection "
	  "keeps running. The line that it interrupted only happened to allocate." GC_FIGURES },
	{ CAUSE_SYNC_IO, IF_FILLED, "Waiting for a synchronous {operation}" IN_PACKAGE "." },
	{ CAUSE_CHILD_PROCESS, IF_TERM(EVIDENCE_OPERATION, TERM_FORK),
	  "Forking[ to start {command}], which copies the page tables of the whole process"
	  "[ ({rssBytes} resident)]." },
	{ CAUSE_MODULE_LOAD, IF_FILLED, "Loading and compiling the module {module}." },
	{ CAUSE_FULL_POOL, IF_FILLED,
	  "Name lookups may take {lookupThreads} of the {poolThreads} threads of libuv's pool, and "
	  "those were all busy. More lookups[, up to {queueLength},] had to wait, and so did the "
	  "connections that needed them." },
	{ CAUSE_STARVED, IF_FILLED, "the loop was ready to run, but {heldBy} had the CPU." },
};

#define AWAIT_THE_PEER                                                                         \
	"The loop waits for another process or host. Use an asynchronous client, or move the " \
	"call to a worker thread."

static const struct special_case special_advice[] = {
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_OPERATION, TERM_HEAP_SNAPSHOT),
	  "A heap snapshot stops the thread until it is done. Take it from an instance that is out "
	  "of traffic, or use the sampling heap profiler (--heap-prof)." },
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_OPERATION, TERM_CLONE),
	  "postMessage and structuredClone copy every object, and so does the thread that receives "
	  "them. Copy less at once, or transfer an ArrayBuffer." },
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_OPERATION, TERM_VM_CONTEXT),
	  "Each vm context builds all of JavaScript's globals anew. Create one, compile a "
	  "vm.Script once, and reuse both." },
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_OPERATION, TERM_COMPILING),
	  "eval, new Function and vm.Script compile on the loop. Compile each template, schema or "
	  "script once, and keep the result." },
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_OPERATION, TERM_DIAGNOSTIC_REPORT),
	  "A diagnostic report visits every handle, CPU and worker. Take one at start-up and keep "
	  "what you need of it." },
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_OPERATION, TERM_BUFFER_CONCAT),
	  "Buffer.concat copies all that it is given. Collect the chunks in an array and join them "
	  "once, or stream them." },
	{ CAUSE_CPU_HOG, IF_NAMED(EVIDENCE_PACKAGE, "*bcryptjs*"),
	  "bcryptjs computes on the loop, in its asynchronous calls too. Use those of the native "
	  "bcrypt package, which run in the thread pool." },
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_LIBRARY, TERM_SQLITE),
	  "The query runs on the loop. Check it with EXPLAIN QUERY PLAN and add an index, or move "
	  "the database to a worker thread." },
	{ CAUSE_CPU_HOG, IF_TERM(EVIDENCE_LIBRARY, TERM_ICU),
	  "Building a locale or time-zone formatter is slow. Create one Intl object and reuse it, "
	  "in place of a toLocaleString or time-zone call for each item." },
	{ CAUSE_CPU_HOG, IF_NAMED(EVIDENCE_BUILTIN, "*unshift*"),
	  "unshift moves every element of the array. Push, and reverse once at the end." },
	{ CAUSE_CPU_HOG, IF_NAMED(EVIDENCE_BUILTIN, "*shift*"),
	  "On a large array, shift moves every element. Walk it with an index, or use a deque." },
	{ CAUSE_CPU_HOG, IF_NAMED(EVIDENCE_BUILTIN, "*sort*"),
	  "Sort less: keep the data in order, compute sort keys once, or let the database sort." },
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "Give {package} less to do in one call, cache its results, or call it from a worker "
	  "thread." },
	{ CAUSE_JSON, IF_TERM(EVIDENCE_OPERATION, TERM_JSON_PARSE),
	  "Parse less at once: limit the input's size, keep the parsed result, or stream it (one "
	  "record a line, or a streaming parser)." },
	{ CAUSE_JSON, IF_TERM(EVIDENCE_OPERATION, TERM_JSON_STRINGIFY),
	  "Serialise less at once: paginate, keep the finished string, or write it out record by "
	  "record." },
	{ CAUSE_GC, IF_HEAP_FULL,
	  "Find what is retained by comparing two heap snapshots. If it is all needed, raise "
	  "--max-old-space-size." },
	{ CAUSE_GC, IF_TERM(EVIDENCE_GC_KIND, TERM_SCAVENGE),
	  "Allocate fewer objects here, or give them more room with --max-semi-space-size." },
	{ CAUSE_SYNC_IO, IF_TERM(EVIDENCE_OPERATION, TERM_DNS_LOOKUP),
	  "Check the resolver, and look names up with dns.promises. process.report looks up every "
	  "open socket: set process.report.excludeNetwork, or take one report at start-up." },
	{ CAUSE_SYNC_IO, IF_TERM(EVIDENCE_OPERATION, TERM_USER_LOOKUP),
	  "The user database may be remote (LDAP, SSSD). Look the user up once, at start-up." },
	{ CAUSE_SYNC_IO, IF_TERM(EVIDENCE_DESCRIPTOR, TERM_SOCKET), AWAIT_THE_PEER },
	{ CAUSE_SYNC_IO, IF_NAMED(EVIDENCE_CALL, "*poll*"), AWAIT_THE_PEER },
	{ CAUSE_SYNC_IO, IF_NAMED(EVIDENCE_CALL, "*select*"), AWAIT_THE_PEER },
	{ CAUSE_SYNC_IO, IF_TERM(EVIDENCE_LIBRARY, TERM_SQLITE),
	  "Group writes into one transaction and use WAL mode, or move the database to a worker "
	  "thread." },
	{ CAUSE_SYNC_IO, IF_NAMED(EVIDENCE_CALL, "*fsync*"),
	  "Flush with the asynchronous filehandle.sync(), and once for a batch of writes." },
	{ CAUSE_SYNC_IO, IF_NAMED(EVIDENCE_CALL, "*write*"),
	  "Write with fs.promises or a write stream, and batch small writes." },
	{ CAUSE_SYNC_IO, IF_NAMED(EVIDENCE_CALL, "*read*"),
	  "Read with fs.promises or a stream. If it rarely changes, read it once and keep it." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_TLS_CONTEXT),
	  "Certificates and keys given as ca, cert, key or pfx are parsed for each connection. "
	  "Call tls.createSecureContext() once, pass it as secureContext, and keep connections "
	  "alive." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_TLS_HANDSHAKE),
	  "Keep connections alive and resume sessions, or end TLS in a proxy. ECDSA keys cost a "
	  "server less than RSA keys." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_BCRYPT),
	  "Use the asynchronous hash() and compare(), which run in the thread pool." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_PBKDF2),
	  "Use the asynchronous crypto.pbkdf2(), which runs in the thread pool." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_SCRYPT),
	  "Use the asynchronous crypto.scrypt(), which runs in the thread pool." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_KEY_GENERATION),
	  "Generate keys and primes ahead of time, or with the asynchronous form of the call." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_SIGNATURE),
	  "Give crypto.sign() or crypto.verify() a callback, so that it runs in the thread pool, "
	  "and parse the key once into a KeyObject." },
	{ CAUSE_CRYPTO, IF_TERM(EVIDENCE_OPERATION, TERM_HASH),
	  "Hash large data as a stream, or with crypto.subtle.digest(), which runs in the thread "
	  "pool." },
	{ CAUSE_COMPRESSION, IF_TERM(EVIDENCE_CODEC, TERM_BROTLI),
	  "Use the asynchronous call or a stream. When compressing, lower BROTLI_PARAM_QUALITY: "
	  "the default of 11 is far too slow for responses." },
	{ CAUSE_CHILD_PROCESS, IF_TERM(EVIDENCE_OPERATION, TERM_FORK),
	  "Even an asynchronous spawn forks on the loop. Spawn from a small helper process started "
	  "early, or keep one child running." },
	{ CAUSE_LOCK_WAIT, IF_TERM(EVIDENCE_LIBRARY, TERM_SQLITE),
	  "Another connection holds the database. Keep its transactions short and use WAL mode, or "
	  "move the database to a worker thread." },
	{ CAUSE_LOCK_WAIT, IF_NAMED(EVIDENCE_PACKAGE, "*sonic-boom*"),
	  "The logger sleeps and retries while its reader is behind. Log asynchronously "
	  "(sync: false), log less, or fix the reader." },
	{ CAUSE_LOCK_WAIT, IF_NAMED(EVIDENCE_PACKAGE, "*pino*"),
	  "The logger sleeps and retries while its reader is behind. Log asynchronously "
	  "(sync: false), log less, or fix the reader." },
	{ CAUSE_LOCK_WAIT, IF_NAMED(EVIDENCE_PACKAGE, "*atomic-sleep*"),
	  "A logger sleeps like this while its reader is behind. Log asynchronously "
	  "(sync: false), log less, or fix the reader." },
	{ CAUSE_LOCK_WAIT, IF_FILLED,
	  "{package} puts the thread to sleep in this call. Use its asynchronous form, or call it "
	  "from a worker thread." },
	{ CAUSE_LOCK_WAIT, IF_TERM(EVIDENCE_WAITED_ON, TERM_ATOMICS_WAIT),
	  "Use Atomics.waitAsync or a message from the other thread; to pause, await a timer." },
	{ CAUSE_LOCK_WAIT, IF_TERM(EVIDENCE_WAITED_ON, TERM_SLEEP),
	  "Await a timer in place of sleeping." },
	{ CAUSE_STDOUT, IF_TERM(EVIDENCE_DESCRIPTOR, TERM_TERMINAL),
	  "The terminal is slow or paused (Ctrl-S, a stalled SSH session). Send the output to a "
	  "file or a log collector, and log less." },
	{ CAUSE_STDOUT, IF_TERM(EVIDENCE_DESCRIPTOR, TERM_FILE),
	  "Output to a file is written synchronously. Log less, or through a logger that buffers "
	  "and writes asynchronously." },
	{ CAUSE_EXCEPTIONS, IF_TERM(EVIDENCE_OPERATION, TERM_SOURCE_MAPS),
	  "With --enable-source-maps, each read of error.stack translates every frame. Read it "
	  "less often, or drop the flag and translate the logs later." },
	{ CAUSE_FULL_POOL, IF_TERM(EVIDENCE_WORK_CLASS, TERM_DNS),
	  "Check the resolver and the search domains. Keep connections alive, cache lookups, or "
	  "use dns.resolve(), which needs no thread. A larger UV_THREADPOOL_SIZE also helps." },
	{ CAUSE_FULL_POOL, IF_TERM(EVIDENCE_WORK_CLASS, TERM_FILE),
	  "Find what makes these files slow, such as a network mount or a pipe. Run fewer such "
	  "calls at once, or start Node with a larger UV_THREADPOOL_SIZE." },
	{ CAUSE_TIMER_STORM, IF_TERM(EVIDENCE_DELAY, TERM_OUT_OF_RANGE),
	  "Check its delay, and cap it: Math.min(delay, 2 ** 31 - 1). When that fires, set it "
	  "again for the rest." },
	{ CAUSE_STOPPED, IF_TERM(EVIDENCE_STOPPED_BY, TERM_DEBUGGER),
	  "Detach the debugger or tracer." },
	{ CAUSE_STOPPED, IF_TERM(EVIDENCE_STOPPED_BY, TERM_FREEZER),
	  "Find what freezes its cgroup: docker pause, a checkpoint, or a platform that suspends "
	  "idle instances." },
	{ CAUSE_STOPPED, IF_TERM(EVIDENCE_STOPPED_BY, TERM_SIGNAL),
	  "Find what sends SIGSTOP or SIGTSTP (Ctrl-Z, a CPU limiter). SIGCONT resumes it." },
};

/* Tried before the usual advice. Yielding cures a long turn, but saves nothing where turns are
 * short. */
static const struct special_case advisory_advice[] = {
	{ CAUSE_CPU_HOG, IF_FILLED,
	  "It limits throughput. Make it cheaper, cache its results, or run more processes." },
	{ CAUSE_JSON, IF_FILLED,
	  "Handle smaller documents, and keep results in place of converting the same data "
	  "again." },
	{ CAUSE_REGEX, IF_FILLED,
	  "Match less often or on shorter input, anchor the pattern, or use string methods." },
};

static bool fits(const struct special_case *row, const struct blame *blame)
{
	const struct evidence *evidence = &blame->evidence;
	const char *text = evidence->texts[row->when.key];

	return row->cause == blame->cause &&
	       (!row->when.term || row->when.term == evidence->terms[row->when.key]) &&
	       (!row->when.name || (text && !fnmatch(row->when.name, text, FNM_CASEFOLD))) &&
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

static char *explain(const struct blame *blame)
{
	return choose(special_explanations, ARRAY_SIZE(special_explanations),
		      cause_wordings[blame->cause]->explanation, blame);
}

static char *advise(const struct blame *blame)
{
	return choose(special_advice, ARRAY_SIZE(special_advice),
		      cause_wordings[blame->cause]->advice, blame);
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
	struct blame machine = read_as(blame, blame->evidence.machine_cause);

	if (blame_clears_code(blame))
		return format_join(must_strdup("Not the code's fault:"), " ", explain(blame));
	return format_join(explain(blame), " ",
			   machine.cause ? wording_machine_share(blame, explain(&machine)) : NULL);
}

/* The advice for one known kind of computing; NULL if the evidence shows none. */
static char *advice_for_computing(const struct blame *blame)
{
	struct blame hog = read_as(blame, CAUSE_CPU_HOG);

	for (size_t i = 0; i < ARRAY_SIZE(special_advice); i++) {
		const struct special_case *row = &special_advice[i];

		if ((row->when.term || row->when.name) && fits(row, &hog))
			return phrase_fill(row->pattern, &hog.evidence);
	}
	return NULL;
}

static char *advice_for_main_loop(const struct blame *blame)
{
	struct blame machine = read_as(blame, blame->evidence.machine_cause);
	char *usual = advise(blame);

	if (blame->cause == CAUSE_INFINITE_LOOP)
		return format_join(usual, " It may only be slow. ", advice_for_computing(blame));
	/* The machine's remedy is worth its room where it would save more than the code's. */
	if (machine.cause && blame->share_ns[machine.cause] > blame->share_ns[blame->cause])
		return format_join(usual, " ", advise(&machine));
	return usual;
}

char *wording_advise(const struct blame *blame, enum loop_role role)
{
	const char *for_worker = cause_wordings[blame->cause]->worker_advice;

	if (role == LOOP_MAIN)
		return advice_for_main_loop(blame);
	if (cause_is_environment(blame->cause))
		return advise(blame);
	return format_join(must_strdup("A worker does not block the main loop."), " ",
			   for_worker ? must_strdup(for_worker) : advise(blame));
}

char *wording_advise_advisory(const struct advisory *advisory)
{
	const struct blame *blame = &advisory->blame;
	char *text = blame->cause == CAUSE_CPU_HOG ? advice_for_computing(blame) : NULL;

	if (!text)
		text = choose(advisory_advice, ARRAY_SIZE(advisory_advice), NULL, blame);
	return text ?: wording_advise(blame, advisory->loop.role);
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
