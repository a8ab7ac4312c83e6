#include "userspace/analysis/stalls/signs.h"

#include <fnmatch.h>
#include <string.h>

#include "core/memory.h"

/* Patterns are the shell's, and the first that fits decides. */
struct rule {
	const char *name;
	struct frame_sign sign;
};

struct module_rule {
	const char *url, *name;
	struct frame_sign sign;
};

#define V8 "v8::internal::"

#define CLONE "structured clone"
#define VM_CONTEXT "new vm context"
#define COMPILING "compiling source text"
#define REPORT "diagnostic report"
#define DNS "DNS lookup"

static const struct rule native_rules[] = {
	{ V8 "JsonParse*", { SIGN_JSON, "JSON.parse" } },
	{ V8 "Builtin_JsonParse", { SIGN_JSON, "JSON.parse" } },
	{ V8 "*JsonStringif*", { SIGN_JSON, "JSON.stringify" } },

	{ V8 "Scaveng*", { SIGN_GC, DETAIL_SCAVENGE } },
	{ V8 "Heap::Scavenge", { SIGN_GC, DETAIL_SCAVENGE } },
	{ V8 "MarkCompactCollector::*", { SIGN_GC, DETAIL_MARK_COMPACT } },
	{ V8 "Heap::MarkCompact", { SIGN_GC, DETAIL_MARK_COMPACT } },
	{ V8 "IncrementalMarking::Step", { SIGN_GC, DETAIL_MARK_COMPACT } },
	{ V8 "IncrementalMarking::Advance*", { SIGN_GC, DETAIL_MARK_COMPACT } },
	{ V8 "Heap::Collect*Garbage", { SIGN_GC, NULL } },
	{ V8 "Heap::PerformGarbageCollection", { SIGN_GC, NULL } },
	{ V8 "Sweeper::*", { SIGN_GC, NULL } },

	{ V8 "Irregexp*", { SIGN_REGEX, NULL } },
	{ V8 "*RegExp*", { SIGN_REGEX, NULL } },
	{ "Builtins_RegExp*", { SIGN_REGEX, NULL } },

	{ V8 "ErrorUtils::*", { SIGN_ERROR, NULL } },
	{ V8 "Builtin_Error*", { SIGN_ERROR, NULL } },
	{ V8 "Isolate::Capture*Stack*", { SIGN_ERROR, NULL } },
	{ V8 "Isolate::Throw*", { SIGN_ERROR, NULL } },
	{ V8 "Isolate::UnwindAndFindHandler", { SIGN_ERROR, NULL } },
	{ V8 "Runtime_*Throw*", { SIGN_ERROR, NULL } },
	{ V8 "Runtime_UnwindAndFindExceptionHandler", { SIGN_ERROR, NULL } },

	{ V8 "Compiler::Compile", { SIGN_COMPILER, NULL } },
	{ V8 "Runtime_CompileLazy", { SIGN_COMPILER, NULL } },
	{ "node::contextify::*CompileFunction*Loader", { SIGN_LOADER, NULL } },
	{ "node::loader::ModuleWrap::New", { SIGN_LOADER, NULL } },
	{ "node::binding::DLOpen", { SIGN_LOADER, NULL } },

	{ V8 "FutexEmulation::Wait*", { SIGN_ATOMICS_WAIT, NULL } },
	{ V8 "Builtin_AtomicsWait", { SIGN_ATOMICS_WAIT, NULL } },
	{ "Builtins_*RunMicrotasks*", { SIGN_JOB_QUEUE, NULL } },

	{ "node::SyncProcessRunner::*", { SIGN_CHILD, "wait" } },
	{ "uv_spawn", { SIGN_CHILD, "fork" } },
	{ "uv__fs_work", { SIGN_FILE, NULL } },
	{ "node::fs::*FileUtf8", { SIGN_FILE, NULL } },

	{ "getaddrinfo", { SIGN_NAME_LOOKUP, DNS } },
	{ "getnameinfo", { SIGN_NAME_LOOKUP, DNS } },
	{ "uv_getnameinfo", { SIGN_NAME_LOOKUP, DNS } },
	{ "gethostby*", { SIGN_NAME_LOOKUP, DNS } },
	{ "getpw[nu][ai][md]*", { SIGN_NAME_LOOKUP, "user lookup" } },

	{ V8 "HeapSnapshot*", { SIGN_CHORE, DETAIL_HEAP_SNAPSHOT } },
	{ V8 "ValueSerializer::*", { SIGN_CHORE, CLONE } },
	{ V8 "ValueDeserializer::*", { SIGN_CHORE, CLONE } },
	{ "node::contextify::ContextifyContext::MakeContext", { SIGN_CHORE, VM_CONTEXT } },
	{ "node::contextify::ContextifyScript::New", { SIGN_CHORE, COMPILING } },
	{ V8 "Compiler::GetFunctionFrom*", { SIGN_CHORE, COMPILING } },
	{ "node::report::*", { SIGN_CHORE, REPORT } },

	{ "SSL_do_handshake", { SIGN_TLS, "TLS handshake" } },
	{ "ossl_statem_*", { SIGN_TLS, "TLS handshake" } },
	{ "node::crypto::TLSWrap::*", { SIGN_NONE, NULL } },
	{ "node::crypto::SecureContext::*", { SIGN_CRYPTO, "TLS context" } },
	{ "*PBKDF2*", { SIGN_CRYPTO, "pbkdf2" } },
	{ "EVP_PBE_scrypt*", { SIGN_CRYPTO, "scrypt" } },
	{ "node::crypto::Hash::*", { SIGN_CRYPTO, "hash" } },
	{ "node::crypto::Hmac::*", { SIGN_CRYPTO, "hmac" } },
	{ "node::crypto::*", { SIGN_CRYPTO, NULL } },
	{ "Blowfish_*", { SIGN_CRYPTO, "bcrypt" } },
	{ "argon2*_ctx", { SIGN_CRYPTO, "argon2" } },

	{ "Brotli[DE]*", { SIGN_COMPRESSION, "brotli" } },
	{ "node::Brotli*", { SIGN_COMPRESSION, "brotli" } },
	{ "ZSTD_*", { SIGN_COMPRESSION, "zstd" } },
	{ "node::Zstd*", { SIGN_COMPRESSION, "zstd" } },
	{ "node::ZlibContext::*", { SIGN_COMPRESSION, "zlib" } },
	{ "deflate", { SIGN_COMPRESSION, "zlib" } },
	{ "inflate", { SIGN_COMPRESSION, "zlib" } },
	{ "LZ4*_*ompress*", { SIGN_COMPRESSION, "lz4" } },
	{ "lzma_code", { SIGN_COMPRESSION, "lzma" } },
	{ "snappy::*", { SIGN_COMPRESSION, "snappy" } },

	{ "sqlite3*", { SIGN_LIBRARY, "SQLite" } },
	{ "node::sqlite::*", { SIGN_LIBRARY, "SQLite" } },
	{ "icu_[0-9]*", { SIGN_LIBRARY, "ICU" } },
	{ "u*_[6-9][0-9]", { SIGN_LIBRARY, "ICU" } },
	{ V8 "Intl::*", { SIGN_LIBRARY, "ICU" } },
	{ V8 "JSDateTimeFormat::*", { SIGN_LIBRARY, "ICU" } },
	{ V8 "JSNumberFormat::*", { SIGN_LIBRARY, "ICU" } },
	{ V8 "JSCollator::*", { SIGN_LIBRARY, "ICU" } },
};

/* Addons are often stripped. These packages have native code for one purpose only. */
static const struct rule addon_rules[] = {
	{ "bcrypt", { SIGN_CRYPTO, "bcrypt" } },
	{ "@node-rs/bcrypt*", { SIGN_CRYPTO, "bcrypt" } },
	{ "argon2", { SIGN_CRYPTO, "argon2" } },
	{ "@node-rs/argon2*", { SIGN_CRYPTO, "argon2" } },
	{ "sodium-native", { SIGN_CRYPTO, NULL } },
	{ "secp256k1", { SIGN_CRYPTO, NULL } },
	{ "@napi-rs/snappy*", { SIGN_COMPRESSION, "snappy" } },
};

/* These need no symbols, so they also serve a stripped binary. */
static const struct rule builtin_rules[] = {
	{ "JSON.parse", { SIGN_JSON, "JSON.parse" } },
	{ "JSON.stringify", { SIGN_JSON, "JSON.stringify" } },
	{ "*Error", { SIGN_ERROR, NULL } },
	{ "captureStackTrace", { SIGN_ERROR, NULL } },
	{ "postMessage", { SIGN_CHORE, CLONE } },
	{ "structuredClone", { SIGN_CHORE, CLONE } },
	{ "receiveMessageOnPort", { SIGN_CHORE, CLONE } },
	{ "toLocale*String", { SIGN_LIBRARY, "ICU" } },
	{ "DateTimeFormat", { SIGN_LIBRARY, "ICU" } },
	{ "NumberFormat", { SIGN_LIBRARY, "ICU" } },
};

#define CRYPTO "node:internal/crypto/"

static const struct module_rule module_rules[] = {
	{ "node:internal/main/*", "*", { SIGN_ENTRY_SCRIPT, NULL } },
	{ "node:internal/modules/run_main", "*", { SIGN_ENTRY_SCRIPT, NULL } },
	{ "node:internal/modules/*helpers", "require", { SIGN_REQUIRE, NULL } },
	{ "node:internal/modules/esm/module_job", "run*", { SIGN_REQUIRE, NULL } },
	{ "node:internal/modules/*", "*", { SIGN_LOADER, NULL } },
	{ "node:internal/bootstrap/*", "*[cC]ompileFor*Loader", { SIGN_LOADER, NULL } },

	{ "node:*child_process", "*spawnSync", { SIGN_CHILD, "wait" } },
	{ "node:*child_process", "*spawn", { SIGN_CHILD, "fork" } },
	{ "node:*child_process", "*spawn*", { SIGN_CHILD, NULL } },
	{ "node:child_process", "exec*Sync", { SIGN_CHILD, NULL } },
	{ "node:internal/fs/sync_write_stream", "*", { SIGN_STDOUT, NULL } },
	{ "node:fs", "*Sync*", { SIGN_FILE, NULL } },
	{ "node:zlib", "*Sync*", { SIGN_COMPRESSION, NULL } },
	{ "node:internal/source_map/prepare_stack_trace", "*", { SIGN_ERROR, "source maps" } },
	{ "node:internal/errors", "*repareStackTrace*", { SIGN_ERROR, NULL } },
	{ "node:internal/process/task_queues",
	  "processTicksAndRejections",
	  { SIGN_JOB_QUEUE, NULL } },

	{ "node:v8", "*HeapSnapshot", { SIGN_CHORE, DETAIL_HEAP_SNAPSHOT } },
	{ "node:vm", "createContext", { SIGN_CHORE, VM_CONTEXT } },
	{ "node:internal/process/report", "*Report", { SIGN_CHORE, REPORT } },
	{ "node:buffer", "concat", { SIGN_CHORE, "Buffer.concat" } },

	{ "node:internal/tls/secure-context", "*", { SIGN_CRYPTO, "TLS context" } },
	{ CRYPTO "pbkdf2", "*", { SIGN_CRYPTO, "pbkdf2" } },
	{ CRYPTO "scrypt", "*", { SIGN_CRYPTO, "scrypt" } },
	{ CRYPTO "argon2", "*", { SIGN_CRYPTO, "argon2" } },
	{ CRYPTO "hkdf", "*", { SIGN_CRYPTO, "hkdf" } },
	{ CRYPTO "hash", "*", { SIGN_CRYPTO, "hash" } },
	{ CRYPTO "sig", "*", { SIGN_CRYPTO, "signature" } },
	{ CRYPTO "cipher", "*", { SIGN_CRYPTO, "cipher" } },
	{ CRYPTO "keygen", "*", { SIGN_CRYPTO, "key generation" } },
	{ CRYPTO "keys", "*", { SIGN_CRYPTO, "key parsing" } },
	{ CRYPTO "diffiehellman", "*", { SIGN_CRYPTO, "key exchange" } },
	{ CRYPTO "random", "*", { SIGN_CRYPTO, "random" } },
};

static const struct rule kernel_rules[] = {
	{ "filemap_fault", { SIGN_PAGING, NULL } },
	{ "do_swap_page", { SIGN_PAGING, NULL } },
	{ "shmem_swapin*", { SIGN_PAGING, NULL } },
	{ "*try_to_free*pages", { SIGN_PAGING, NULL } },
	{ "try_to_compact_pages", { SIGN_PAGING, NULL } },
	{ "*mem_cgroup_handle_over_high", { SIGN_PAGING, NULL } },
	{ "shrink_*", { SIGN_PAGING, NULL } },
	{ "reclaim_throttle", { SIGN_PAGING, NULL } },
};

static bool fits(const char *pattern, const char *text)
{
	/* Nearly all fail before the first wildcard, which fnmatch() is slow to find out. */
	return text && strncmp(pattern, text, strcspn(pattern, "*?[\\")) == 0 &&
	       fnmatch(pattern, text, 0) == 0;
}

static struct frame_sign by_name(const struct rule *rules, size_t cnt, const char *name)
{
	for (size_t i = 0; i < cnt; i++)
		if (fits(rules[i].name, name))
			return rules[i].sign;
	return (struct frame_sign){ SIGN_NONE, NULL };
}

static struct frame_sign look_up(const struct frame *frame)
{
	if (frame->origin == ORIGIN_REGEX)
		return (struct frame_sign){ SIGN_REGEX, frame->source_text };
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
	return (struct frame_sign){ SIGN_NONE, NULL };
}

struct frame_sign sign_of(struct sign_cache *cache, const struct frame *frame)
{
	size_t index = (uintptr_t)frame / sizeof(*frame) % SIGN_CACHE_CNT;

	if (cache->entries[index].frame != frame) {
		cache->entries[index].frame = frame;
		cache->entries[index].sign = look_up(frame);
	}
	return cache->entries[index].sign;
}
