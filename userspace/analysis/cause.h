/* The causes of a stall, and their evidence. See docs/internals/adding-a-cause.md. */
#pragma once

#include "core/diag.h"
#include "core/frame.h"
#include "core/memory.h"

enum cause_trait {
	MOVES_BETWEEN_LINES = 1, /* its stalls anywhere in one function are one finding */
	ONE_LONG_CALL = 2, /* one native call can take seconds, so that is no endless loop */
	SHOWN_BY_NODE_FRAMES = 4, /* it holds even where the engine doubts the inner frames */
	NO_STALL = 8, /* a finding of its own, never the cause of a stall */
	LEADS_REPORT = 16, /* it comes before every other finding */
	OF_MEMORY = 32, /* its words are in memory_wording.c */
	OF_CALLS = 64, /* of outgoing calls: a fault on any loop, and its advice is in
			  call_wording.c */
};

/*
 * Each row has: the name in every output; the colour on a page; the traits; and two percentages,
 * of all the time watched and of the busy time. Above either, a cause is reported even if it never
 * stalls the loop. The build fails until report/wording/cause_wording.c has a row's words.
 */
#define CODE_CAUSES(X)                                                                         \
	X(CAUSE_UNKNOWN, "unknown", GREY, MOVES_BETWEEN_LINES, 100, 100)                       \
	X(CAUSE_CPU_HOG, "cpu-hog", BLUE, MOVES_BETWEEN_LINES, 50, 100)                        \
	X(CAUSE_JSON, "json-heavy", TEAL, 0, 10, 100)                                          \
	X(CAUSE_REGEX, "regex-heavy", PINK, ONE_LONG_CALL, 10, 100)                            \
	X(CAUSE_GC, "gc-pressure", VIOLET, MOVES_BETWEEN_LINES, 5, 100)                        \
	X(CAUSE_SYNC_IO, "sync-io", ORANGE, 0, 0.5, 5)                                         \
	X(CAUSE_CRYPTO, "crypto-heavy", OLIVE, ONE_LONG_CALL, 10, 100)                         \
	X(CAUSE_COMPRESSION, "compression", TEAL, ONE_LONG_CALL, 10, 100)                      \
	X(CAUSE_CHILD_PROCESS, "child-process", BROWN, SHOWN_BY_NODE_FRAMES, 10, 100)          \
	X(CAUSE_MODULE_LOAD, "module-load", BROWN, SHOWN_BY_NODE_FRAMES, 10, 100)              \
	X(CAUSE_LOCK_WAIT, "lock-wait", PINK, 0, 10, 100)                                      \
	X(CAUSE_STDOUT, "stdout-blocked", ORANGE, SHOWN_BY_NODE_FRAMES, 10, 100)               \
	X(CAUSE_MICROTASKS, "microtask-starvation", BLUE, MOVES_BETWEEN_LINES, 100, 100)       \
	X(CAUSE_EXCEPTIONS, "exception-storm", PINK, 0, 10, 100)                               \
	X(CAUSE_INFINITE_LOOP, "infinite-loop", RED, 0, 100, 100)                              \
	X(CAUSE_OVERLOAD, "overload", BLUE, 0, 100, 100)                                       \
	X(CAUSE_MEMORY_GROWTH, "memory-growth", VIOLET, NO_STALL | OF_MEMORY, 100, 100)        \
	X(CAUSE_OUT_OF_MEMORY, "out-of-memory", RED, NO_STALL | OF_MEMORY | LEADS_REPORT, 100, \
	  100)                                                                                 \
	X(CAUSE_FULL_POOL, "threadpool-saturated", YELLOW, NO_STALL, 100, 100)                 \
	X(CAUSE_TIMER_STORM, "timer-storm", ORANGE, NO_STALL, 100, 100)                        \
	X(CAUSE_N_PLUS_ONE, "n-plus-one", ORANGE, NO_STALL | OF_CALLS, 100, 100)               \
	X(CAUSE_SLOW_QUERY, "slow-query", ORANGE, NO_STALL | OF_CALLS, 100, 100)               \
	X(CAUSE_POOL_EXHAUSTED, "pool-exhausted", YELLOW, NO_STALL | OF_CALLS, 100, 100)

/* The machine held the loop back. */
#define MACHINE_CAUSES(X)                                    \
	X(CAUSE_THROTTLED, "cpu-throttled", RED, 0, 10, 100) \
	X(CAUSE_STARVED, "cpu-starved", YELLOW, 0, 100, 100) \
	X(CAUSE_PAGING, "paging", VIOLET, 0, 10, 100)        \
	X(CAUSE_STOPPED, "stopped", RED, 0, 100, 100)

#define CAUSES(X) CODE_CAUSES(X) MACHINE_CAUSES(X)
#define AS_FIRST_COLUMN(id, ...) id,

enum cause {
	CAUSES(AS_FIRST_COLUMN) CAUSE_CNT
};

/* The number of code causes. */
#define CAUSE_FIRST_ENVIRONMENT ((enum cause)ARRAY_SIZE(((char[]){ CODE_CAUSES(AS_FIRST_COLUMN) })))

struct cause_descriptor {
	const char *colour;
	unsigned int traits;
	double advisory_percent, advisory_busy_percent;
};

extern const char *const cause_names[CAUSE_CNT];
extern const struct cause_descriptor cause_descriptors[CAUSE_CNT];

static inline bool cause_is_environment(enum cause cause)
{
	return cause >= CAUSE_FIRST_ENVIRONMENT;
}

/* For a cause as a saved report names it. */
bool cause_name_is_machine(const char *name);

static inline bool cause_has(enum cause cause, enum cause_trait trait)
{
	return cause_descriptors[cause].traits & trait;
}

/* loopscope's own words for operations, codecs, kinds and so on, as evidence shows them. */
#define TERMS(X)                                       \
	X(TERM_NONE, NULL)                             \
	X(TERM_SCAVENGE, "scavenge")                   \
	X(TERM_MARK_COMPACT, "mark-compact")           \
	X(TERM_JSON_PARSE, "JSON.parse")               \
	X(TERM_JSON_STRINGIFY, "JSON.stringify")       \
	X(TERM_HEAP_SNAPSHOT, "heap snapshot")         \
	X(TERM_CLONE, "structured clone")              \
	X(TERM_VM_CONTEXT, "new vm context")           \
	X(TERM_COMPILING, "compiling source text")     \
	X(TERM_DIAGNOSTIC_REPORT, "diagnostic report") \
	X(TERM_BUFFER_CONCAT, "Buffer.concat")         \
	X(TERM_SOURCE_MAPS, "source maps")             \
	X(TERM_CHILD_WAIT, "wait")                     \
	X(TERM_FORK, "fork")                           \
	X(TERM_DNS_LOOKUP, "DNS lookup")               \
	X(TERM_USER_LOOKUP, "user lookup")             \
	X(TERM_TLS_HANDSHAKE, "TLS handshake")         \
	X(TERM_TLS_CONTEXT, "TLS context")             \
	X(TERM_PBKDF2, "pbkdf2")                       \
	X(TERM_SCRYPT, "scrypt")                       \
	X(TERM_BCRYPT, "bcrypt")                       \
	X(TERM_ARGON2, "argon2")                       \
	X(TERM_HKDF, "hkdf")                           \
	X(TERM_HASH, "hash")                           \
	X(TERM_HMAC, "hmac")                           \
	X(TERM_SIGNATURE, "signature")                 \
	X(TERM_CIPHER, "cipher")                       \
	X(TERM_KEY_GENERATION, "key generation")       \
	X(TERM_KEY_PARSING, "key parsing")             \
	X(TERM_KEY_EXCHANGE, "key exchange")           \
	X(TERM_RANDOM, "random")                       \
	X(TERM_BROTLI, "brotli")                       \
	X(TERM_ZSTD, "zstd")                           \
	X(TERM_ZLIB, "zlib")                           \
	X(TERM_LZ4, "lz4")                             \
	X(TERM_LZMA, "lzma")                           \
	X(TERM_SNAPPY, "snappy")                       \
	X(TERM_SQLITE, "SQLite")                       \
	X(TERM_ICU, "ICU")                             \
	X(TERM_FILE, "file")                           \
	X(TERM_PIPE, "pipe")                           \
	X(TERM_SOCKET, "socket")                       \
	X(TERM_TERMINAL, "terminal")                   \
	X(TERM_DEVICE, "device")                       \
	X(TERM_FUTEX, "futex")                         \
	X(TERM_FILE_LOCK, "file lock")                 \
	X(TERM_SLEEP, "sleep")                         \
	X(TERM_ATOMICS_WAIT, "Atomics.wait")           \
	X(TERM_SIGNAL, "signal")                       \
	X(TERM_DEBUGGER, "debugger")                   \
	X(TERM_FREEZER, "freezer")                     \
	X(TERM_DNS, "dns")                             \
	X(TERM_CRYPTO, "crypto")                       \
	X(TERM_COMPRESSION, "compression")             \
	X(TERM_OUT_OF_RANGE, "out of range")           \
	X(TERM_ADDON, "addon")                         \
	X(TERM_MATCH, "regex")                         \
	X(TERM_SORT, "sort")                           \
	X(TERM_SEARCH, "search")                       \
	X(TERM_SHIFT, "shift")                         \
	X(TERM_CONCAT, "concat")                       \
	X(TERM_ARGUMENT, "argument")                   \
	X(TERM_CHARACTERS, "characters")               \
	X(TERM_ELEMENTS, "elements")                   \
	X(TERM_BYTES, "bytes")                         \
	X(TERM_ENTRIES, "entries")                     \
	X(TERM_GROWING, "growing")                     \
	X(TERM_SHRINKING, "shrinking")                 \
	X(TERM_VARYING, "varying")                     \
	X(TERM_LINEAR, "linear")                       \
	X(TERM_SUPERLINEAR, "superlinear")             \
	X(TERM_HEAP, "heap")                           \
	X(TERM_BUFFERS, "buffers")                     \
	X(TERM_NATIVE, "native")                       \
	X(TERM_WRITE_QUEUE, "write-queue")             \
	X(TERM_CGROUP, "cgroup")                       \
	X(TERM_HOST, "host")                           \
	X(TERM_ALLOCATOR, "allocator")                 \
	X(TERM_BUSY, "busy")                           \
	X(TERM_HELD, "held")                           \
	X(TERM_LEAKED, "leaked")                       \
	X(TERM_DEADLOCKED, "deadlocked")               \
	X(TERM_UNANSWERED, "unanswered")               \
	X(TERM_SILENT, "silent")                       \
	X(TERM_LISTENING, "listening")                 \
	X(TERM_OPENING, "opening")                     \
	X(TERM_UNKNOWN, "unknown")                     \
	X(TERM_OTHER, "other")

enum term {
	TERMS(AS_ENUM) TERM_CNT
};

/* Each with its JSON key. A value is a term, or else a name from the target. */
#define EVIDENCE_TEXTS(X)                                                                    \
	X(EVIDENCE_FUNCTION, "function") /* hottest; or the one that re-queues, or throws */ \
	X(EVIDENCE_PACKAGE, "package")                                                       \
	X(EVIDENCE_CALLED_PACKAGE, "calledPackage")                                          \
	X(EVIDENCE_CALLED_FUNCTION, "calledFunction")                                        \
	X(EVIDENCE_LIBRARY, "library") /* native: SQLite, ICU */                             \
	X(EVIDENCE_BUILTIN, "builtin") /* such as Array's shift */                           \
	X(EVIDENCE_OPERATION, "operation")                                                   \
	X(EVIDENCE_REGEX, "regex")                                                           \
	X(EVIDENCE_CALL, "call")                                                             \
	X(EVIDENCE_PATH, "path")                                                             \
	X(EVIDENCE_CODEC, "codec")                                                           \
	X(EVIDENCE_COMMAND, "command")                                                       \
	X(EVIDENCE_MODULE, "module")                                                         \
	X(EVIDENCE_WAITED_ON, "waitedOn")                                                    \
	X(EVIDENCE_DESCRIPTOR, "descriptor")                                                 \
	X(EVIDENCE_GC_KIND, "gcKind")                                                        \
	X(EVIDENCE_HELD_BY, "heldBy")                                                        \
	X(EVIDENCE_CGROUP, "cgroup")                                                         \
	X(EVIDENCE_STOPPED_BY, "stoppedBy")                                                  \
	X(EVIDENCE_FILLED_BY, "filledBy")                                                    \
	X(EVIDENCE_DELAY, "delay") /* of a timer */                                          \
	X(EVIDENCE_WORK_CLASS, "workClass")                                                  \
	X(EVIDENCE_INPUT_OF, "inputOf")                                                      \
	X(EVIDENCE_INPUT_UNIT, "inputUnit")                                                  \
	X(EVIDENCE_INPUT_TREND, "inputTrend")                                                \
	X(EVIDENCE_TIME_GROWTH, "timeGrowth")                                                \
	X(EVIDENCE_AREA, "area")                                                             \
	X(EVIDENCE_LIMIT, "limit")                                                           \
	X(EVIDENCE_PEER, "peer")                                                             \
	X(EVIDENCE_CLASS, "class")                                                           \
	X(EVIDENCE_HOLDER, "holder")                                                         \
	X(EVIDENCE_PROTOCOL, "protocol")                                                     \
	X(EVIDENCE_TARGET, "target")                                                         \
	X(EVIDENCE_STATEMENT, "statement")                                                   \
	X(EVIDENCE_OPEN_TRANSACTION, "openTransaction")                                      \
	X(EVIDENCE_POOL, "pool")                                                             \
	X(EVIDENCE_POOL_STATE, "poolState")                                                  \
	X(EVIDENCE_AWAITS, "awaits")                                                         \
	X(EVIDENCE_SEEN, "seen")

enum evidence_unit {
	NUMBER_OF_ITEMS,
	NUMBER_OF_BYTES,
	NUMBER_OF_NS, /* shown in milliseconds in JSON */
};

#define EVIDENCE_NUMBERS(X)                                                \
	X(EVIDENCE_BYTES, "bytes", NUMBER_OF_BYTES)                        \
	X(EVIDENCE_RSS_BYTES, "rssBytes", NUMBER_OF_BYTES)                 \
	X(EVIDENCE_GC_COUNT, "gcCount", NUMBER_OF_ITEMS)                   \
	X(EVIDENCE_HEAP_USED, "heapUsedBytes", NUMBER_OF_BYTES)            \
	X(EVIDENCE_HEAP_LIMIT, "heapLimitBytes", NUMBER_OF_BYTES)          \
	X(EVIDENCE_MAJOR_FAULTS, "majorFaults", NUMBER_OF_ITEMS)           \
	X(EVIDENCE_JOB_COUNT, "callbacksAtLeast", NUMBER_OF_ITEMS)         \
	X(EVIDENCE_FLAT_FUNCTIONS, "flatFunctions", NUMBER_OF_ITEMS)       \
	X(EVIDENCE_TIMER_RATE, "firesPerSecond", NUMBER_OF_ITEMS)          \
	X(EVIDENCE_POOL_THREADS, "poolThreads", NUMBER_OF_ITEMS)           \
	X(EVIDENCE_LOOKUP_THREADS, "lookupThreads", NUMBER_OF_ITEMS)       \
	X(EVIDENCE_QUEUE_LENGTH, "queueLength", NUMBER_OF_ITEMS)           \
	X(EVIDENCE_INPUT_LENGTH, "inputLength", NUMBER_OF_ITEMS)           \
	X(EVIDENCE_INPUT_LEAST, "inputLengthMin", NUMBER_OF_ITEMS)         \
	X(EVIDENCE_INPUT_MOST, "inputLengthMax", NUMBER_OF_ITEMS)          \
	X(EVIDENCE_GROWTH_RATE, "growthBytesPerSecond", NUMBER_OF_BYTES)   \
	X(EVIDENCE_FROM_BYTES, "fromBytes", NUMBER_OF_BYTES)               \
	X(EVIDENCE_TO_BYTES, "toBytes", NUMBER_OF_BYTES)                   \
	X(EVIDENCE_SURVIVED_BYTES, "survivedBytes", NUMBER_OF_BYTES)       \
	X(EVIDENCE_EARLIER_PEAK, "earlierPeakBytes", NUMBER_OF_BYTES)      \
	X(EVIDENCE_LIMIT_BYTES, "limitBytes", NUMBER_OF_BYTES)             \
	X(EVIDENCE_QUEUED_BYTES, "queuedBytes", NUMBER_OF_BYTES)           \
	X(EVIDENCE_ALLOCATED_PERCENT, "allocatedPercent", NUMBER_OF_ITEMS) \
	X(EVIDENCE_KEPT_PERCENT, "keptPercent", NUMBER_OF_ITEMS)           \
	X(EVIDENCE_CALLS, "calls", NUMBER_OF_ITEMS)                        \
	X(EVIDENCE_SLOW_CALLS, "slowCalls", NUMBER_OF_ITEMS)               \
	X(EVIDENCE_CALLS_PER_REQUEST, "callsPerRequest", NUMBER_OF_ITEMS)  \
	X(EVIDENCE_REQUESTS, "requests", NUMBER_OF_ITEMS)                  \
	X(EVIDENCE_HUNG_REQUESTS, "hungRequests", NUMBER_OF_ITEMS)         \
	X(EVIDENCE_FAILED_REQUESTS, "failedRequests", NUMBER_OF_ITEMS)     \
	X(EVIDENCE_OTHER_STATEMENTS, "otherStatements", NUMBER_OF_ITEMS)   \
	X(EVIDENCE_POOL_SIZE, "poolSize", NUMBER_OF_ITEMS)                 \
	X(EVIDENCE_IDLE_CONNECTIONS, "idleConnections", NUMBER_OF_ITEMS)   \
	X(EVIDENCE_IN_TRANSACTION, "idleInTransaction", NUMBER_OF_ITEMS)   \
	X(EVIDENCE_REPLY_BYTES, "replyBytes", NUMBER_OF_BYTES)             \
	X(EVIDENCE_EACH_NS, "eachMs", NUMBER_OF_NS)                        \
	X(EVIDENCE_LONGEST_NS, "longestMs", NUMBER_OF_NS)                  \
	X(EVIDENCE_PER_REQUEST_NS, "perRequestMs", NUMBER_OF_NS)           \
	X(EVIDENCE_FULL_NS, "fullMs", NUMBER_OF_NS)                        \
	X(EVIDENCE_IDLE_NS, "idleMs", NUMBER_OF_NS)                        \
	X(EVIDENCE_SPAN_NS, "overMs", NUMBER_OF_NS)                        \
	X(EVIDENCE_LEFT_NS, "timeLeftMs", NUMBER_OF_NS)                    \
	X(EVIDENCE_QUEUED_NS, "queuedMs", NUMBER_OF_NS)                    \
	X(EVIDENCE_AGE_NS, "ageMs", NUMBER_OF_NS)                          \
	X(EVIDENCE_OWN_NS, "ownMs", NUMBER_OF_NS)                          \
	X(EVIDENCE_QUOTA_NS, "quotaMs", NUMBER_OF_NS)                      \
	X(EVIDENCE_PERIOD_NS, "periodMs", NUMBER_OF_NS)

enum evidence_text {
	EVIDENCE_TEXTS(AS_ENUM) EVIDENCE_TEXT_CNT
};
enum evidence_number {
	EVIDENCE_NUMBERS(AS_FIRST_COLUMN) EVIDENCE_NUMBER_CNT
};

extern const char *const term_names[TERM_CNT];
extern const enum evidence_unit evidence_units[EVIDENCE_NUMBER_CNT];
extern const char *const evidence_text_keys[EVIDENCE_TEXT_CNT];
extern const char *const evidence_number_keys[EVIDENCE_NUMBER_CNT];

#define EVIDENCE_LIST_MAX 5

#define CLUES_KEPT_MAX 24

/* What the rows of advice ask about the stacks of some stretch of time; see advice/advice.h. */
struct clues {
	uint64_t total_ns;
	struct {
		uint64_t number : 12, ns : 52;
	} seen[CLUES_KEPT_MAX]; /* the heaviest */
	const struct frame *hot_line; /* of the application or a package; NULL if none stands out */
};

/* What is not known is NULL or 0. */
struct evidence {
	char *texts[EVIDENCE_TEXT_CNT]; /* to show */
	uint8_t terms[EVIDENCE_TEXT_CNT]; /* to test: the enum term that a text stands for */
	uint64_t numbers[EVIDENCE_NUMBER_CNT];
	uint32_t lines[EVIDENCE_LIST_MAX]; /* that an endless loop runs, in the culprit's file */
	const struct frame *callbacks[EVIDENCE_LIST_MAX]; /* the busiest, in an overload */
	const struct frame *caller; /* the line that sends `statement` */
	uint64_t input_ns; /* the culprit's own time on that input, without collections */
	struct clues clues;
	const struct heap_census *census; /* that names what grows; borrowed from the report */
	bool near_heap_limit; /* the line that happened to allocate is then not the fault */
	enum cause machine_cause; /* that took a notable share, where the code is the cause */
};
