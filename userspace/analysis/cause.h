/* The causes of a stall, and the evidence that can be given for one. */
#pragma once

#include "core/diag.h"
#include "core/frame.h"

#define CAUSES(X)                                                    \
	X(CAUSE_UNKNOWN, "unknown")                                  \
	X(CAUSE_CPU_HOG, "cpu-hog")                                  \
	X(CAUSE_JSON, "json-heavy")                                  \
	X(CAUSE_REGEX, "regex-heavy")                                \
	X(CAUSE_GC, "gc-pressure")                                   \
	X(CAUSE_SYNC_IO, "sync-io")                                  \
	X(CAUSE_CRYPTO, "crypto-heavy")                              \
	X(CAUSE_COMPRESSION, "compression")                          \
	X(CAUSE_CHILD_PROCESS, "child-process")                      \
	X(CAUSE_MODULE_LOAD, "module-load")                          \
	X(CAUSE_LOCK_WAIT, "lock-wait")                              \
	X(CAUSE_STDOUT, "stdout-blocked")                            \
	X(CAUSE_MICROTASKS, "microtask-starvation")                  \
	X(CAUSE_EXCEPTIONS, "exception-storm")                       \
	X(CAUSE_INFINITE_LOOP, "infinite-loop")                      \
	X(CAUSE_OVERLOAD, "overload")                                \
	X(CAUSE_FULL_POOL, "threadpool-saturated") /* of no stall */ \
	X(CAUSE_THROTTLED, "cpu-throttled")                          \
	X(CAUSE_STARVED, "cpu-starved")                              \
	X(CAUSE_PAGING, "paging")                                    \
	X(CAUSE_STOPPED, "stopped")

enum cause {
	CAUSES(AS_ENUM) CAUSE_CNT
};

extern const char *const cause_names[CAUSE_CNT];

#define CAUSE_FIRST_ENVIRONMENT CAUSE_THROTTLED

/* The machine held the loop back. */
static inline bool cause_is_environment(enum cause cause)
{
	return cause >= CAUSE_FIRST_ENVIRONMENT;
}

/* Each with its JSON key. */
#define EVIDENCE_TEXTS(X)                                                                    \
	X(EVIDENCE_FUNCTION, "function") /* hottest; or the one that re-queues, or throws */ \
	X(EVIDENCE_PACKAGE, "package")                                                       \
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
	X(EVIDENCE_WORK_CLASS, "workClass")                                                  \
	X(EVIDENCE_SEEN, "seen")

/* Keys that end in Ms are kept in nanoseconds. */
#define EVIDENCE_NUMBERS(X)                         \
	X(EVIDENCE_BYTES, "bytes")                  \
	X(EVIDENCE_RSS_BYTES, "rssBytes")           \
	X(EVIDENCE_GC_COUNT, "gcCount")             \
	X(EVIDENCE_HEAP_USED, "heapUsedBytes")      \
	X(EVIDENCE_HEAP_LIMIT, "heapLimitBytes")    \
	X(EVIDENCE_MAJOR_FAULTS, "majorFaults")     \
	X(EVIDENCE_JOB_COUNT, "callbacksAtLeast")   \
	X(EVIDENCE_POOL_THREADS, "poolThreads")     \
	X(EVIDENCE_LOOKUP_THREADS, "lookupThreads") \
	X(EVIDENCE_QUEUE_LENGTH, "queueLength")     \
	X(EVIDENCE_QUEUED_NS, "queuedMs")           \
	X(EVIDENCE_AGE_NS, "ageMs")                 \
	X(EVIDENCE_OWN_NS, "ownMs")                 \
	X(EVIDENCE_QUOTA_NS, "quotaMs")             \
	X(EVIDENCE_PERIOD_NS, "periodMs")

enum evidence_text {
	EVIDENCE_TEXTS(AS_ENUM) EVIDENCE_TEXT_CNT
};
enum evidence_number {
	EVIDENCE_NUMBERS(AS_ENUM) EVIDENCE_NUMBER_CNT
};

extern const char *const evidence_text_keys[EVIDENCE_TEXT_CNT];
extern const char *const evidence_number_keys[EVIDENCE_NUMBER_CNT];

#define EVIDENCE_LIST_MAX 5

/* What is not known is NULL or 0. */
struct evidence {
	char *texts[EVIDENCE_TEXT_CNT];
	uint64_t numbers[EVIDENCE_NUMBER_CNT];
	uint32_t lines[EVIDENCE_LIST_MAX]; /* that an endless loop runs, in the culprit's file */
	const struct frame *callbacks[EVIDENCE_LIST_MAX]; /* the busiest, in an overload */
	bool near_heap_limit; /* the line that happened to allocate is then not the fault */
	/* Where the machine is the cause but the code alone would also stall: the code's cause. */
	enum cause own_cause;
};
