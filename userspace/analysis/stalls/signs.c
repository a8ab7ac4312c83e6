/* The one table of the frames that loopscope recognises. */
#include "userspace/analysis/stalls/signs.h"

#include <fnmatch.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "userspace/analysis/advice/pattern.h"

/* Patterns are the shell's, and the first that fits decides. */
struct sign_rule {
	const char *name;
	struct frame_sign sign;
};

struct module_sign_rule {
	const char *url, *name;
	struct frame_sign sign;
};

/* clang-format off */
#define SIGN(sign, term) { (sign), (term), CAUSE_UNKNOWN, false }
#define OPERATION(cause, term) { SIGN_OPERATION, (term), (cause), false }
/* clang-format on */

#define V8 "v8::internal::"

static const struct sign_rule native_rules[] = {
	{ V8 "JsonParse*", SIGN(SIGN_JSON, TERM_JSON_PARSE) },
	{ V8 "Builtin_JsonParse", SIGN(SIGN_JSON, TERM_JSON_PARSE) },
	{ V8 "*JsonStringif*", SIGN(SIGN_JSON, TERM_JSON_STRINGIFY) },

	{ V8 "Scaveng*", SIGN(SIGN_GC, TERM_SCAVENGE) },
	{ V8 "Heap::Scavenge", SIGN(SIGN_GC, TERM_SCAVENGE) },
	{ V8 "MarkCompactCollector::*", SIGN(SIGN_GC, TERM_MARK_COMPACT) },
	{ V8 "Heap::MarkCompact", SIGN(SIGN_GC, TERM_MARK_COMPACT) },
	{ V8 "IncrementalMarking::Step", SIGN(SIGN_GC, TERM_MARK_COMPACT) },
	{ V8 "IncrementalMarking::Advance*", SIGN(SIGN_GC, TERM_MARK_COMPACT) },
	{ V8 "Heap::Collect*Garbage", SIGN(SIGN_GC, TERM_NONE) },
	{ V8 "Heap::PerformGarbageCollection", SIGN(SIGN_GC, TERM_NONE) },
	{ V8 "Sweeper::*", SIGN(SIGN_GC, TERM_NONE) },

	{ V8 "Irregexp*", SIGN(SIGN_REGEX, TERM_NONE) },
	{ V8 "*RegExp*", SIGN(SIGN_REGEX, TERM_NONE) },
	{ "Builtins_RegExp*", SIGN(SIGN_REGEX, TERM_NONE) },

	{ V8 "ErrorUtils::*", SIGN(SIGN_ERROR, TERM_NONE) },
	{ V8 "Builtin_Error*", SIGN(SIGN_ERROR, TERM_NONE) },
	{ V8 "Isolate::Capture*Stack*", SIGN(SIGN_ERROR, TERM_NONE) },
	{ V8 "Isolate::Throw*", SIGN(SIGN_ERROR, TERM_NONE) },
	{ V8 "Isolate::UnwindAndFindHandler", SIGN(SIGN_ERROR, TERM_NONE) },
	{ V8 "Runtime_*Throw*", SIGN(SIGN_ERROR, TERM_NONE) },
	{ V8 "Runtime_UnwindAndFindExceptionHandler", SIGN(SIGN_ERROR, TERM_NONE) },

	{ V8 "Compiler::Compile", SIGN(SIGN_COMPILER, TERM_NONE) },
	{ V8 "Runtime_CompileLazy", SIGN(SIGN_COMPILER, TERM_NONE) },
	{ "node::contextify::*CompileFunction*Loader", SIGN(SIGN_LOADER, TERM_NONE) },
	{ "node::loader::ModuleWrap::New", SIGN(SIGN_LOADER, TERM_NONE) },
	{ "node::binding::DLOpen", SIGN(SIGN_LOADER, TERM_NONE) },

	{ V8 "FutexEmulation::Wait*", SIGN(SIGN_ATOMICS_WAIT, TERM_NONE) },
	{ V8 "Builtin_AtomicsWait", SIGN(SIGN_ATOMICS_WAIT, TERM_NONE) },
	{ "Builtins_*RunMicrotasks*", SIGN(SIGN_JOB_QUEUE, TERM_NONE) },
	{ "node::Environment::RunTimers", SIGN(SIGN_TIMERS, TERM_NONE) },

	{ "node::SyncProcessRunner::*", SIGN(SIGN_CHILD, TERM_CHILD_WAIT) },
	{ "uv_spawn", SIGN(SIGN_CHILD, TERM_FORK) },
	{ "uv__fs_work", SIGN(SIGN_FILE, TERM_NONE) },
	{ "node::fs::*FileUtf8", SIGN(SIGN_FILE, TERM_NONE) },

	{ "getaddrinfo", SIGN(SIGN_NAME_LOOKUP, TERM_DNS_LOOKUP) },
	{ "getnameinfo", SIGN(SIGN_NAME_LOOKUP, TERM_DNS_LOOKUP) },
	{ "uv_getnameinfo", SIGN(SIGN_NAME_LOOKUP, TERM_DNS_LOOKUP) },
	{ "gethostby*", SIGN(SIGN_NAME_LOOKUP, TERM_DNS_LOOKUP) },
	{ "getpw[nu][ai][md]*", SIGN(SIGN_NAME_LOOKUP, TERM_USER_LOOKUP) },

	{ V8 "HeapSnapshot*", OPERATION(CAUSE_CPU_HOG, TERM_HEAP_SNAPSHOT) },
	{ V8 "ValueSerializer::*", OPERATION(CAUSE_CPU_HOG, TERM_CLONE) },
	{ V8 "ValueDeserializer::*", OPERATION(CAUSE_CPU_HOG, TERM_CLONE) },
	{ "node::contextify::ContextifyContext::MakeContext",
	  OPERATION(CAUSE_CPU_HOG, TERM_VM_CONTEXT) },
	{ "node::contextify::ContextifyScript::New", OPERATION(CAUSE_CPU_HOG, TERM_COMPILING) },
	{ V8 "Compiler::GetFunctionFrom*", OPERATION(CAUSE_CPU_HOG, TERM_COMPILING) },
	{ "node::report::*", OPERATION(CAUSE_CPU_HOG, TERM_DIAGNOSTIC_REPORT) },

	{ "SSL_do_handshake", SIGN(SIGN_TLS, TERM_TLS_HANDSHAKE) },
	{ "ossl_statem_*", SIGN(SIGN_TLS, TERM_TLS_HANDSHAKE) },
	/* Those may end in a tail call, and so leave no frame. */
	{ "tls_construct_*", SIGN(SIGN_TLS, TERM_TLS_HANDSHAKE) },
	{ "tls_process_*", SIGN(SIGN_TLS, TERM_TLS_HANDSHAKE) },
	{ "node::crypto::TLSWrap::*", SIGN(SIGN_NONE, TERM_NONE) },
	{ "node::crypto::SecureContext::*", SIGN(SIGN_CRYPTO, TERM_TLS_CONTEXT) },
	{ "*PBKDF2*", SIGN(SIGN_CRYPTO, TERM_PBKDF2) },
	{ "EVP_PBE_scrypt*", SIGN(SIGN_CRYPTO, TERM_SCRYPT) },
	{ "node::crypto::Hash::*", SIGN(SIGN_CRYPTO, TERM_HASH) },
	{ "node::crypto::Hmac::*", SIGN(SIGN_CRYPTO, TERM_HMAC) },
	{ "node::crypto::*", SIGN(SIGN_CRYPTO, TERM_NONE) },
	{ "Blowfish_*", SIGN(SIGN_CRYPTO, TERM_BCRYPT) },
	{ "argon2*_ctx", SIGN(SIGN_CRYPTO, TERM_ARGON2) },

	{ "Brotli[DE]*", SIGN(SIGN_COMPRESSION, TERM_BROTLI) },
	{ "node::Brotli*", SIGN(SIGN_COMPRESSION, TERM_BROTLI) },
	{ "ZSTD_*", SIGN(SIGN_COMPRESSION, TERM_ZSTD) },
	{ "node::Zstd*", SIGN(SIGN_COMPRESSION, TERM_ZSTD) },
	{ "node::ZlibContext::*", SIGN(SIGN_COMPRESSION, TERM_ZLIB) },
	{ "deflate", SIGN(SIGN_COMPRESSION, TERM_ZLIB) },
	{ "inflate", SIGN(SIGN_COMPRESSION, TERM_ZLIB) },
	{ "LZ4*_*ompress*", SIGN(SIGN_COMPRESSION, TERM_LZ4) },
	{ "lzma_code", SIGN(SIGN_COMPRESSION, TERM_LZMA) },
	{ "snappy::*", SIGN(SIGN_COMPRESSION, TERM_SNAPPY) },

	{ "sqlite3*", SIGN(SIGN_LIBRARY, TERM_SQLITE) },
	{ "node::sqlite::*", SIGN(SIGN_LIBRARY, TERM_SQLITE) },
	{ "icu_[0-9]*", SIGN(SIGN_LIBRARY, TERM_ICU) },
	{ "u*_[6-9][0-9]", SIGN(SIGN_LIBRARY, TERM_ICU) },
	{ V8 "Intl::*", SIGN(SIGN_LIBRARY, TERM_ICU) },
	{ V8 "JSDateTimeFormat::*", SIGN(SIGN_LIBRARY, TERM_ICU) },
	{ V8 "JSNumberFormat::*", SIGN(SIGN_LIBRARY, TERM_ICU) },
	{ V8 "JSCollator::*", SIGN(SIGN_LIBRARY, TERM_ICU) },

	{ V8 "*Mark[ie]*", SIGN(SIGN_GC_HELPER, TERM_NONE) },
	{ V8 "*Evacuat*", SIGN(SIGN_GC_HELPER, TERM_NONE) },
	{ V8 "*Sweep*", SIGN(SIGN_GC_HELPER, TERM_NONE) },
	{ V8 "PointersUpdatingJob::*", SIGN(SIGN_GC_HELPER, TERM_NONE) },

	/* A condition variable is left out: that is where idle threads wait for work. */
	{ "*pthread_mutex_*lock", SIGN(SIGN_LOCK, TERM_NONE) },
	{ "*pthread_rwlock_*lock", SIGN(SIGN_LOCK, TERM_NONE) },
	{ "*pthread_spin_lock", SIGN(SIGN_LOCK, TERM_NONE) },
	{ "__lll_lock_*", SIGN(SIGN_LOCK, TERM_NONE) },
	{ V8 "FutexEmulation::*", SIGN(SIGN_LOCK, TERM_NONE) },
	{ V8 "Builtin_AtomicsNotify", SIGN(SIGN_LOCK, TERM_NONE) },
	{ "Builtins_Atomics*Exchange", SIGN(SIGN_LOCK, TERM_NONE) },
	{ "Builtins_AtomicsLoad", SIGN(SIGN_LOCK, TERM_NONE) },
};

/* Addons are often stripped. These packages have native code for one purpose only. */
static const struct sign_rule addon_rules[] = {
	{ "bcrypt", SIGN(SIGN_CRYPTO, TERM_BCRYPT) },
	{ "@node-rs/bcrypt*", SIGN(SIGN_CRYPTO, TERM_BCRYPT) },
	{ "argon2", SIGN(SIGN_CRYPTO, TERM_ARGON2) },
	{ "@node-rs/argon2*", SIGN(SIGN_CRYPTO, TERM_ARGON2) },
	{ "sodium-native", SIGN(SIGN_CRYPTO, TERM_NONE) },
	{ "secp256k1", SIGN(SIGN_CRYPTO, TERM_NONE) },
	{ "@napi-rs/snappy*", SIGN(SIGN_COMPRESSION, TERM_SNAPPY) },
};

/* These need no symbols, so they also serve a stripped binary. */
static const struct sign_rule builtin_rules[] = {
	{ "JSON.parse", SIGN(SIGN_JSON, TERM_JSON_PARSE) },
	{ "JSON.stringify", SIGN(SIGN_JSON, TERM_JSON_STRINGIFY) },
	{ "*Error", SIGN(SIGN_ERROR, TERM_NONE) },
	{ "captureStackTrace", SIGN(SIGN_ERROR, TERM_NONE) },
	{ "postMessage", OPERATION(CAUSE_CPU_HOG, TERM_CLONE) },
	{ "structuredClone", OPERATION(CAUSE_CPU_HOG, TERM_CLONE) },
	{ "receiveMessageOnPort", OPERATION(CAUSE_CPU_HOG, TERM_CLONE) },
	{ "toLocale*String", SIGN(SIGN_LIBRARY, TERM_ICU) },
	{ "DateTimeFormat", SIGN(SIGN_LIBRARY, TERM_ICU) },
	{ "NumberFormat", SIGN(SIGN_LIBRARY, TERM_ICU) },
};

#define CRYPTO "node:internal/crypto/"

static const struct module_sign_rule module_rules[] = {
	{ "node:internal/main/*", "*", SIGN(SIGN_ENTRY_SCRIPT, TERM_NONE) },
	{ "node:internal/modules/run_main", "*", SIGN(SIGN_ENTRY_SCRIPT, TERM_NONE) },
	{ "node:internal/modules/*helpers", "require", SIGN(SIGN_REQUIRE, TERM_NONE) },
	{ "node:internal/modules/esm/module_job", "run*", SIGN(SIGN_REQUIRE, TERM_NONE) },
	{ "node:internal/modules/*", "*", SIGN(SIGN_LOADER, TERM_NONE) },
	{ "node:internal/bootstrap/*", "*[cC]ompileFor*Loader", SIGN(SIGN_LOADER, TERM_NONE) },

	{ "node:*child_process", "*spawnSync", SIGN(SIGN_CHILD, TERM_CHILD_WAIT) },
	{ "node:*child_process", "*spawn", SIGN(SIGN_CHILD, TERM_FORK) },
	{ "node:*child_process", "*spawn*", SIGN(SIGN_CHILD, TERM_NONE) },
	{ "node:child_process", "exec*Sync", SIGN(SIGN_CHILD, TERM_NONE) },
	{ "node:internal/fs/sync_write_stream", "*", SIGN(SIGN_STDOUT, TERM_NONE) },
	{ "node:fs", "*Sync*", SIGN(SIGN_FILE, TERM_NONE) },
	{ "node:zlib", "*Sync*", SIGN(SIGN_COMPRESSION, TERM_NONE) },
	{ "node:internal/source_map/prepare_stack_trace", "*", SIGN(SIGN_ERROR, TERM_SOURCE_MAPS) },
	{ "node:internal/errors", "*repareStackTrace*", SIGN(SIGN_ERROR, TERM_NONE) },
	{ "node:internal/process/task_queues", "processTicksAndRejections",
	  SIGN(SIGN_JOB_QUEUE, TERM_NONE) },
	{ "node:internal/timers", "processTimers", SIGN(SIGN_TIMERS, TERM_NONE) },
	{ "node:internal/timers", "listOnTimeout", SIGN(SIGN_TIMERS, TERM_NONE) },
	{ "node:internal/timers", "Timeout", SIGN(SIGN_NEW_TIMER, TERM_NONE) },
	{ "node:internal/process/warning", "*", SIGN(SIGN_WARNING, TERM_NONE) },

	{ "node:v8", "*HeapSnapshot", OPERATION(CAUSE_CPU_HOG, TERM_HEAP_SNAPSHOT) },
	{ "node:vm", "createContext", OPERATION(CAUSE_CPU_HOG, TERM_VM_CONTEXT) },
	{ "node:internal/process/report", "*Report",
	  OPERATION(CAUSE_CPU_HOG, TERM_DIAGNOSTIC_REPORT) },
	{ "node:buffer", "concat", OPERATION(CAUSE_CPU_HOG, TERM_BUFFER_CONCAT) },

	{ "node:internal/tls/secure-context", "*", SIGN(SIGN_CRYPTO, TERM_TLS_CONTEXT) },
	{ CRYPTO "pbkdf2", "*", SIGN(SIGN_CRYPTO, TERM_PBKDF2) },
	{ CRYPTO "scrypt", "*", SIGN(SIGN_CRYPTO, TERM_SCRYPT) },
	{ CRYPTO "argon2", "*", SIGN(SIGN_CRYPTO, TERM_ARGON2) },
	{ CRYPTO "hkdf", "*", SIGN(SIGN_CRYPTO, TERM_HKDF) },
	{ CRYPTO "hash", "*", SIGN(SIGN_CRYPTO, TERM_HASH) },
	{ CRYPTO "sig", "*", SIGN(SIGN_CRYPTO, TERM_SIGNATURE) },
	{ CRYPTO "cipher", "*", SIGN(SIGN_CRYPTO, TERM_CIPHER) },
	{ CRYPTO "keygen", "*", SIGN(SIGN_CRYPTO, TERM_KEY_GENERATION) },
	{ CRYPTO "keys", "*", SIGN(SIGN_CRYPTO, TERM_KEY_PARSING) },
	{ CRYPTO "diffiehellman", "*", SIGN(SIGN_CRYPTO, TERM_KEY_EXCHANGE) },
	{ CRYPTO "random", "*", SIGN(SIGN_CRYPTO, TERM_RANDOM) },
};

static const struct sign_rule kernel_rules[] = {
	{ "filemap_fault", SIGN(SIGN_PAGING, TERM_NONE) },
	{ "do_swap_page", SIGN(SIGN_PAGING, TERM_NONE) },
	{ "shmem_swapin*", SIGN(SIGN_PAGING, TERM_NONE) },
	{ "*try_to_free*pages", SIGN(SIGN_PAGING, TERM_NONE) },
	{ "try_to_compact_pages", SIGN(SIGN_PAGING, TERM_NONE) },
	{ "*mem_cgroup_handle_over_high", SIGN(SIGN_PAGING, TERM_NONE) },
	{ "shrink_*", SIGN(SIGN_PAGING, TERM_NONE) },
	{ "reclaim_throttle", SIGN(SIGN_PAGING, TERM_NONE) },
};

static bool fits(const char *pattern, const char *text)
{
	/* Nearly all fail before the first wildcard, which fnmatch() is slow to find out. */
	return text && strncmp(pattern, text, strcspn(pattern, "*?[\\")) == 0 &&
	       fnmatch(pattern, text, 0) == 0;
}

static struct frame_sign by_name(const struct sign_rule *rules, size_t cnt, const char *name)
{
	for (size_t i = 0; i < cnt; i++)
		if (fits(rules[i].name, name))
			return rules[i].sign;
	return (struct frame_sign){ 0 };
}

static struct frame_sign look_up(const struct frame *frame)
{
	if (frame->origin == ORIGIN_REGEX)
		return (struct frame_sign){ .sign = SIGN_REGEX };
	if (frame->kind == FRAME_KERNEL)
		return by_name(kernel_rules, ARRAY_SIZE(kernel_rules), frame->name);
	if (frame->kind == FRAME_NATIVE) {
		struct frame_sign sign =
			by_name(native_rules, ARRAY_SIZE(native_rules), frame->name);

		return sign.sign ? sign
				 : by_name(addon_rules, ARRAY_SIZE(addon_rules), frame->package);
	}
	if (frame->origin == ORIGIN_BUILTIN)
		return by_name(builtin_rules, ARRAY_SIZE(builtin_rules), frame->name);
	for (size_t i = 0; frame->origin == ORIGIN_RUNTIME && i < ARRAY_SIZE(module_rules); i++)
		if (fits(module_rules[i].url, frame->url) &&
		    fits(module_rules[i].name, frame->name))
			return module_rules[i].sign;
	return (struct frame_sign){ 0 };
}

/* V8's trampolines tell an engineer nothing, but these do the work of a spread or a search. */
#define TELLING_STUBS                                                                     \
	"Builtins_*ToList*,Builtins_*FastJSArray*,Builtins_Grow*Elements,Builtins_"       \
	"ArrayPrototypeSlice,Builtins_CloneObjectIC*,Builtins_*DataProperties*,Builtins_" \
	"ArrayIncludes*,Builtins_"                                                        \
	"ArrayIndexOf*,Builtins_StringAdd*,Builtins_StringSlowFlatten"

void sign_cache_fill(struct cached_sign pair[2], const struct frame *frame)
{
	struct cached_sign wanted = pair[1];

	if (wanted.frame != frame) {
		wanted = (struct cached_sign){ frame, look_up(frame) };
		wanted.sign.is_trampoline = text_starts_with(frame->name, "Builtins_") &&
					    !pattern_fits_name(TELLING_STUBS, frame->name);
	}
	pair[1] = pair[0];
	pair[0] = wanted;
}
