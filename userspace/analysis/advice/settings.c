/* A wrong setting, or a tool that was left on. Any code that runs is its victim. */
#include "userspace/analysis/advice/pattern.h"
#include "userspace/analysis/advice/row.h"

/* Not callbackTrampoline, which lies under every callback once a hook is on. */
#define ASYNC_HOOKS                                                                             \
	"node:internal/async_hooks#promise*Hook*,emit*,trackPromise,destroyTracking,*AsyncId*," \
	"*AsyncContext|node:internal/promise_hooks|native#node::AsyncWrap::*Destroy*"
#define STACK_CAPTURE                                                                              \
	"builtin#*Error,captureStackTrace|native#" V8 "Isolate::Capture*Stack*," V8 "ErrorUtils::" \
	"*"
#define VICTIM " The line that is shown may only be a victim."

static const struct advice_row settings[] = {
	{ .id = "development-build",
	  .clues = { { .percent = 25,
		       .self = "*/*.development.js,*/*.development.mjs,next/*.runtime.dev.js,@vue/"
			       "*.cjs.js" } },
	  .why = "A package's development build is running, with all of its checks.",
	  .fix = "Set NODE_ENV=production in the service's environment, before Node starts." },
	{ .id = "source-mapped-stacks",
	  .clues = { { .percent = 30, .in = "node:internal/source_map/*" } },
	  .why = "With --enable-source-maps, each read of error.stack translates every frame.",
	  .fix = "Drop the flag and translate the logs later, or read error.stack less often." },
	{ .id = "source-map-support",
	  .clues = { { .percent = 30,
		       .in = "source-map-support/*,@cspotcode/source-map-support/*",
		       .not_in = "bunyan/*" } },
	  .why = "source-map-support, which ts-node also installs, translates every frame at each "
		 "read of error.stack.",
	  .fix = "Run compiled code without it and translate the logs later, or read error.stack "
		 "less often." },
	{ .id = "long-stack-traces",
	  .clues = { { .percent = 30,
		       .in = ASYNC_HOOKS,
		       .calling = STACK_CAPTURE,
		       .with_callbacks = true } },
	  .why = "An async hook captures a stack trace for each promise or callback, as tools for "
		 "long stack traces and leaks do.",
	  .fix = "Do not load that tool in production. V8 already shows awaiting callers in "
		 "error.stack." },
	{ .id = "async-local-storages",
	  .clues = { { .percent = 60,
		       .running = "node:async_hooks,node:internal/async_local_storage/"
				  "*#*_propagate,init" } },
	  .why = "Each new promise copies the store of every live AsyncLocalStorage, and there are "
		 "too many of them." VICTIM,
	  .fix = "Find where `new AsyncLocalStorage()` runs for each request or object. Share one "
		 "instance, or disable() each when it is done. Node 24 has no such cost.",
	  .code = "const context = new AsyncLocalStorage(); // once, at the top of a module" },
	{ .id = "debugger-attached",
	  .clues = { { .percent = 20,
		       .in = "native#v8_inspector::V8Debugger*,v8_inspector::AsyncStackTrace*," V8
			     "Debug::On*" } },
	  .why = "A debugger is enabled in the process, and records each promise or exception.",
	  .fix = "Detach it, and turn off agents that open an inspector session, such as for local "
		 "variables in error reports." },
	{ .id = "forced-gc",
	  .cause = CAUSE_GC,
	  .clues = { { .percent = 40, .in = "builtin#gc|native#" V8 "GCExtension::GC" } },
	  .why = "The code calls gc(), which collects the whole heap in one pause.",
	  .fix = "Remove the call and --expose-gc. To bound the heap, set --max-old-space-size.",
	  .worker_fix = "Remove the call and --expose-gc. To bound the heap, set " WORKER_HEAP_LIMIT
			"." },
};

ADVICE_TABLE(setting_advice, settings);

/* Tried after the rows for packages, which may know the very switch. */
static const struct advice_row overheads[] = {
	{ .id = "apm-agent",
	  .clues = { { .percent = 30, .running = APM_AGENTS("/*") } },
	  .why = "The time goes to the tracing agent, not to the work that it traces.",
	  .fix = "Make fewer spans: sample traces, and turn off the instrumentation of what runs "
		 "most often, such as GraphQL resolvers, fs, dns and middleware." },
	{ .id = "async-hooks",
	  .clues = { { .percent = 30, .in = ASYNC_HOOKS, .with_callbacks = true } },
	  .why = "Async hooks run for every promise. An APM agent, cls-hooked, domain or, before "
		 "Node 24, AsyncLocalStorage turns them on." VICTIM,
	  .fix = "Remove what calls async_hooks.createHook(), or replace it with AsyncLocalStorage "
		 "on Node 24. Else make fewer promises: do not await for each item." },
	{ .id = "stack-formatting",
	  .cause = CAUSE_EXCEPTIONS,
	  .clues = { { .percent = 25,
		       .in = "node:internal/errors#*repareStackTrace*|native#" V8
			     "ErrorUtils::FormatStackTrace," V8 "ErrorUtils::GetFormattedStack",
		       .with_callbacks = true } },
	  .why = "Much of it is reading error.stack, which formats every frame.",
	  .fix = "Do not take a stack for each call or log line: read it only on a real failure. "
		 "If Error.stackTraceLimit was raised, put it back to 10.",
	  .changes_hot_line = true },
	{ .id = "stack-capture",
	  .cause = CAUSE_EXCEPTIONS,
	  .clues = { { .percent = 50, .in = STACK_CAPTURE } },
	  .why = "Each new Error walks the stack, even if it is never thrown or read.",
	  .fix = "Create an Error only on a real failure, and return a value for an expected one. "
		 "If Error.stackTraceLimit was raised, put it back to 10.",
	  .changes_hot_line = true },
};

ADVICE_TABLE(overhead_advice, overheads);
