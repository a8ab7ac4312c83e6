/* The remedy for a call that blocks, by the evidence that its cause comes with. */
#include "userspace/analysis/advice/row.h"

#define AWAIT_THE_PEER                                                                         \
	"The loop waits for another process or host. Use an asynchronous client, or move the " \
	"call to a worker thread."

#define DERIVE_ONCE " If the secret and the salt do not change, derive the key once."

static const struct advice_row rows[] = {
	{ .id = "heap-snapshot",
	  .cause = CAUSE_CPU_HOG,
	  .text = { EVIDENCE_OPERATION, TERM_HEAP_SNAPSHOT },
	  .fix = "A heap snapshot stops the thread until it is done. Take it from an instance that "
		 "is out of traffic, or use the sampling heap profiler (--heap-prof)." },
	{ .id = "diagnostic-report",
	  .cause = CAUSE_CPU_HOG,
	  .text = { EVIDENCE_OPERATION, TERM_DIAGNOSTIC_REPORT },
	  .fix = "A diagnostic report visits every handle, CPU and worker. Take one at start-up "
		 "and keep what you need of it." },
	{ .id = "sqlite-query",
	  .cause = CAUSE_CPU_HOG,
	  .text = { EVIDENCE_LIBRARY, TERM_SQLITE },
	  .fix = "The query runs on the loop. Check it with EXPLAIN QUERY PLAN and add an index, "
		 "or move the database to a worker thread." },
	{ .id = "json-parse",
	  .cause = CAUSE_JSON,
	  .text = { EVIDENCE_OPERATION, TERM_JSON_PARSE },
	  .fix = "Parse less at once: limit the input's size, keep the parsed result, or stream it "
		 "(one record a line, or a streaming parser)." },
	{ .id = "json-stringify",
	  .cause = CAUSE_JSON,
	  .text = { EVIDENCE_OPERATION, TERM_JSON_STRINGIFY },
	  .fix = "Serialise less at once: paginate, keep the finished string, or write it out "
		 "record by record." },
	{ .id = "heap-full",
	  .cause = CAUSE_GC,
	  .near_heap_limit = true,
	  .fix = "Find what is retained with `loopscope heap PID`, which needs no pause. If it is "
		 "all needed, raise --max-old-space-size.",
	  .worker_fix = "Find what is retained with `loopscope heap PID`, which needs no pause. If "
			"it is all needed, raise " WORKER_HEAP_LIMIT "." },
	{ .id = "heap-grows",
	  .cause = CAUSE_GC,
	  .number = { EVIDENCE_GROWTH_RATE, .at_least = 1 },
	  .why = "The heap grows by {growthBytesPerSecond}/s, and collections must move all that "
		 "is kept.",
	  .fix = "Stop that growth first; see memory-growth." },
	{ .id = "scavenges",
	  .cause = CAUSE_GC,
	  .text = { EVIDENCE_GC_KIND, TERM_SCAVENGE },
	  .fix = "Allocate fewer objects here, or give them more room with "
		 "--max-semi-space-size.",
	  .worker_fix =
		  "Allocate fewer objects here, or give them more room with " WORKER_YOUNG_LIMIT
		  "." },
	{ .id = "sync-dns-lookup",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_OPERATION, TERM_DNS_LOOKUP },
	  .fix = "Check the resolver, and look names up with dns.promises. process.report looks up "
		 "every open socket: set process.report.excludeNetwork, or take one report at "
		 "start-up." },
	{ .id = "sync-user-lookup",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_OPERATION, TERM_USER_LOOKUP },
	  .fix = "The user database may be remote (LDAP, SSSD). Look the user up once, at "
		 "start-up." },
	{ .id = "sync-socket",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_DESCRIPTOR, TERM_SOCKET },
	  .fix = AWAIT_THE_PEER },
	{ .id = "sync-poll",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_CALL, .name = "*poll*,*select*" },
	  .fix = AWAIT_THE_PEER },
	{ .id = "sqlite-writes",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_LIBRARY, TERM_SQLITE },
	  .fix = "Group writes into one transaction and use WAL mode, or move the database to a "
		 "worker thread." },
	{ .id = "sync-flush",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_CALL, .name = "*fsync*" },
	  .fix = "Flush with the asynchronous filehandle.sync(), and once for a batch of writes." },
	{ .id = "sync-write",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_CALL, .name = "*write*" },
	  .fix = "Write with fs.promises or a write stream, and batch small writes." },
	{ .id = "sync-read",
	  .cause = CAUSE_SYNC_IO,
	  .text = { EVIDENCE_CALL, .name = "*read*" },
	  .fix = "Read with fs.promises or a stream. If it rarely changes, read it once and keep "
		 "it." },
	{ .id = "tls-context",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_TLS_CONTEXT },
	  .fix = "Certificates and keys given as ca, cert, key or pfx are parsed for each "
		 "connection. Call tls.createSecureContext() once, pass it as secureContext, and "
		 "keep connections alive." },
	{ .id = "tls-handshake",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_TLS_HANDSHAKE },
	  .fix = "Keep connections alive and resume sessions, or end TLS in a proxy. ECDSA keys "
		 "cost a server less than RSA keys." },
	{ .id = "sync-bcrypt",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_BCRYPT },
	  .fix = "Use the asynchronous hash() and compare(), which run in the thread pool." },
	{ .id = "package-crypto",
	  .cause = CAUSE_CRYPTO,
	  .called = "*",
	  .clues = { { .percent = 50, .in = "node:internal/crypto/*" } },
	  .why = "{calledPackage} calls Node's blocking functions. A callback or a promise from it "
		 "need not mean that it leaves the loop free.",
	  .fix = "Keep the results that repeat, such as verified tokens and derived keys. Else use "
		 "a package that is built on crypto.subtle, or call this one from a worker "
		 "thread." },
	{ .id = "sync-pbkdf2",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_PBKDF2 },
	  .fix = "Use the asynchronous crypto.pbkdf2(), which runs in the thread "
		 "pool." DERIVE_ONCE },
	{ .id = "sync-scrypt",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_SCRYPT },
	  .fix = "Use the asynchronous crypto.scrypt(), which runs in the thread "
		 "pool." DERIVE_ONCE },
	{ .id = "sync-key-generation",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_KEY_GENERATION },
	  .fix = "Generate keys and primes ahead of time, or with the asynchronous form of the "
		 "call." },
	{ .id = "sync-signature",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_SIGNATURE },
	  .fix = "Give crypto.sign() or crypto.verify() a callback, so that it runs in the thread "
		 "pool, and parse the key once into a KeyObject." },
	{ .id = "sync-hash",
	  .cause = CAUSE_CRYPTO,
	  .text = { EVIDENCE_OPERATION, TERM_HASH },
	  .fix = "Hash large data as a stream, or with crypto.subtle.digest(), which runs in the "
		 "thread pool." },
	{ .id = "sync-brotli",
	  .cause = CAUSE_COMPRESSION,
	  .text = { EVIDENCE_CODEC, TERM_BROTLI },
	  .fix = "Use the asynchronous call or a stream. When compressing, lower "
		 "BROTLI_PARAM_QUALITY: the default of 11 is far too slow for responses." },
	{ .id = "fork",
	  .cause = CAUSE_CHILD_PROCESS,
	  .text = { EVIDENCE_OPERATION, TERM_FORK },
	  .fix = "Even an asynchronous spawn forks on the loop. Spawn from a small helper process "
		 "started early, or keep one child running." },
	{ .id = "v8-lock",
	  .cause = CAUSE_LOCK_WAIT,
	  .text = { EVIDENCE_WAITED_ON, TERM_FUTEX },
	  .clues = { { .percent = 50,
		       .self = "native#" V8 "Runtime_StackGuard*," V8
			       "Runtime_CompileOptimized*" } },
	  .why = "The lock is V8's own, which its background threads take too. The code only "
		 "happened to be running.",
	  .fix = "Check whether those threads are short of CPU, with `loopscope threads PID`." },
	{ .id = "sqlite-locked",
	  .cause = CAUSE_LOCK_WAIT,
	  .text = { EVIDENCE_LIBRARY, TERM_SQLITE },
	  .fix = "Another connection holds the database. Keep its transactions short and use WAL "
		 "mode, or move the database to a worker thread." },
	{ .id = "logger-sleeps",
	  .cause = CAUSE_LOCK_WAIT,
	  .text = { EVIDENCE_PACKAGE, .name = "sonic-boom,pino*,atomic-sleep" },
	  .fix = "The logger sleeps and retries while its reader is behind. Log asynchronously "
		 "(sync: false), log less, or fix the reader." },
	{ .id = "package-sleeps",
	  .cause = CAUSE_LOCK_WAIT,
	  .text = { EVIDENCE_PACKAGE, .name = "*" },
	  .fix = "{calledPackage} puts the thread to sleep in this call. Use its asynchronous form "
		 "if it has one, or call it from a worker thread." },
	{ .id = "atomics-wait",
	  .cause = CAUSE_LOCK_WAIT,
	  .text = { EVIDENCE_WAITED_ON, TERM_ATOMICS_WAIT },
	  .fix = "Use Atomics.waitAsync or a message from the other thread; to pause, await a "
		 "timer." },
	{ .id = "sleep",
	  .cause = CAUSE_LOCK_WAIT,
	  .text = { EVIDENCE_WAITED_ON, TERM_SLEEP },
	  .fix = "Await a timer in place of sleeping." },
	{ .id = "output-to-terminal",
	  .cause = CAUSE_STDOUT,
	  .text = { EVIDENCE_DESCRIPTOR, TERM_TERMINAL },
	  .fix = "The terminal is slow or paused (Ctrl-S, a stalled SSH session). Send the output "
		 "to a file or a log collector, and log less." },
	{ .id = "output-to-file",
	  .cause = CAUSE_STDOUT,
	  .text = { EVIDENCE_DESCRIPTOR, TERM_FILE },
	  .fix = "Output to a file is written synchronously. Log less, or through a logger that "
		 "buffers and writes asynchronously." },
	{ .id = "pool-lookups",
	  .cause = CAUSE_FULL_POOL,
	  .text = { EVIDENCE_WORK_CLASS, TERM_DNS },
	  .fix = "Check the resolver and the search domains. Keep connections alive, cache "
		 "lookups, or use dns.resolve(), which needs no thread. A larger "
		 "UV_THREADPOOL_SIZE also helps." },
	{ .id = "pool-files",
	  .cause = CAUSE_FULL_POOL,
	  .text = { EVIDENCE_WORK_CLASS, TERM_FILE },
	  .fix = "Find what makes these files slow, such as a network mount or a pipe. Run fewer "
		 "such calls at once, or start Node with a larger UV_THREADPOOL_SIZE." },
	{ .id = "timer-overflow",
	  .cause = CAUSE_TIMER_STORM,
	  .text = { EVIDENCE_DELAY, TERM_OUT_OF_RANGE },
	  .fix = "Check its delay, and cap it. When that fires, set it again for the rest.",
	  .code = "setTimeout(renew, Math.min(delay, 2 ** 31 - 1));" },
	{ .id = "stopped-by-debugger",
	  .cause = CAUSE_STOPPED,
	  .text = { EVIDENCE_STOPPED_BY, TERM_DEBUGGER },
	  .fix = "Detach the debugger or tracer." },
	{ .id = "stopped-by-freezer",
	  .cause = CAUSE_STOPPED,
	  .text = { EVIDENCE_STOPPED_BY, TERM_FREEZER },
	  .fix = "Find what freezes its cgroup: docker pause, a checkpoint, or a platform that "
		 "suspends idle instances." },
	{ .id = "stopped-by-signal",
	  .cause = CAUSE_STOPPED,
	  .text = { EVIDENCE_STOPPED_BY, TERM_SIGNAL },
	  .fix = "Find what sends SIGSTOP or SIGTSTP (Ctrl-Z, a CPU limiter). SIGCONT resumes "
		 "it." },
};

ADVICE_TABLE(call_advice, rows);
