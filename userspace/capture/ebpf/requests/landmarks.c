#include "userspace/capture/ebpf/requests/landmarks.h"

#include <string.h>

#define QUERY_CLASS_PREFIX "_ZN4node10cares_wrap9QueryWrapI"
#define DELIVER_FUNCTION "_ZN4node22EmitToJSStreamListener12OnStreamReadElRK8uv_buf_t"
#define PARSE_URL_FUNCTION \
	"_ZN4node3url11BindingData5ParseERKN2v820FunctionCallbackInfoINS2_5ValueEEE"
/* Up to Node 18 it takes a third argument. */
#define RUN_JOBS_FUNCTION \
	"_ZN2v88internal9Execution16TryRunMicrotasksEPNS0_7IsolateEPNS0_14MicrotaskQueueE"
#define OLD_RUN_JOBS_FUNCTION RUN_JOBS_FUNCTION "PNS0_11MaybeHandleINS0_6ObjectEEE"

struct callback_search {
	struct resolver_landmarks *out;
	uint64_t bias;
	bool takes_records; /* c-ares's newer interface */
};

/* `module` may be NULL. */
static uint64_t address_in(const struct module *module, const char *name)
{
	struct elf_symbol symbol;

	return module && elf_file_find(module->elf, name, &symbol) ? module->bias + symbol.address
								   : 0;
}

static bool find_pool(const struct module *libuv, struct pool_landmarks *out)
{
	const struct {
		const char *name;
		uint64_t *address;
	} wanted[] = {
		{ "uv__work_submit", &out->submit },
		{ "uv_queue_work", &out->submit_job },
		{ "uv_async_send", &out->hand_back },
		{ "uv__fs_done", &out->done[WORK_KIND_FILE] },
		{ "uv__getaddrinfo_done", &out->done[WORK_KIND_ADDRESS_LOOKUP] },
		{ "uv__getnameinfo_done", &out->done[WORK_KIND_NAME_LOOKUP] },
		{ "uv__queue_done", &out->done[WORK_KIND_JOB] },
		{ "wq", &out->queue },
		{ "slow_io_pending_wq", &out->lookup_queue },
		{ "nthreads", &out->thread_cnt },
		{ "idle_threads", &out->idle_cnt },
		{ "slow_io_work_running", &out->running_lookup_cnt },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		*wanted[i].address = address_in(libuv, wanted[i].name);
		if (!*wanted[i].address)
			return false;
	}
	return true;
}

static struct address_range exported_range(const struct module *module, const char *name)
{
	struct elf_symbol symbol;

	if (!elf_file_find_exported(module->elf, name, &symbol))
		return (struct address_range){ 0 };
	return (struct address_range){ module->bias + symbol.address, symbol.sz };
}

static void note_callback(void *context, const struct elf_symbol *symbol)
{
	struct callback_search *search = context;
	struct resolver_landmarks *out = search->out;

	/* A name with a dot is a part that the compiler has split off. */
	if (!strstr(symbol->name, "E8CallbackEPv") || strchr(symbol->name, '.') ||
	    out->callback_cnt == QUERY_CALLBACKS_MAX)
		return;
	search->takes_records |= strstr(symbol->name, "ares_dns_record") != NULL;
	out->callbacks[out->callback_cnt++] = search->bias + symbol->address;
}

static void find_resolver(const struct node_process *node, struct resolver_landmarks *out)
{
	const struct module *cares = modules_defining(node->modules, "ares_query") ?: node->node;
	struct callback_search search = { out, node->node->bias, false };

	elf_file_each(node->node->elf, ELF_DYNSYM_ONLY, QUERY_CLASS_PREFIX, note_callback, &search);
	if (!out->callback_cnt)
		elf_file_each(node->node->elf, ELF_ALL_TABLES, QUERY_CLASS_PREFIX, note_callback,
			      &search);
	out->query = address_in(cares, search.takes_records ? "ares_query_dnsrec" : "ares_query");
	out->reverse_query = address_in(cares, "ares_gethostbyaddr");
}

struct landmarks landmarks_find(const struct node_process *node)
{
	struct landmarks found = { .handles = {
					   address_in(node->libuv, "uv_tcp_init"),
					   address_in(node->libuv, "uv_tcp_connect"),
					   address_in(node->libuv, "uv_ref"),
					   address_in(node->node, DELIVER_FUNCTION),
					   exported_range(node->node, PARSE_URL_FUNCTION).start } };

	found.has_pool = find_pool(node->libuv, &found.pool);
	found.pool.file_job_vtables[0] = exported_range(node->node, "_ZTVN4node2fs11ReadFileJobE");
	found.pool.file_job_vtables[1] = exported_range(node->node, "_ZTVN4node2fs12WriteFileJobE");
	found.run_jobs = exported_range(node->node, OLD_RUN_JOBS_FUNCTION).start
				 ?: address_in(node->node, RUN_JOBS_FUNCTION);
	found.has_http2 = http2_landmarks_find(node, &found.http2);
	find_resolver(node, &found.resolver);
	return found;
}
