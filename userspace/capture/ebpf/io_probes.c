/* The entry probes by which one process's asynchronous operations are followed. */
#include "userspace/capture/ebpf/probes.h"

#include <errno.h>

#include "core/shortage.h"

_Static_assert(QUERY_CALLBACKS_MAX <= PROBE_GROUP_MAX, "the callbacks are probed as one group");

struct attacher {
	io_probes *probes;
	struct program *program;
	const struct watched_process *process;
	int shortage; /* an errno; once it is set, nothing more is tried */
};

/* The functions lie in one module. */
static bool attach_all(struct attacher *attacher, enum probe_handler handler,
		       const uint64_t *functions, size_t cnt)
{
	const struct node_process *node = attacher->process->node;
	size_t step = program_groups_probes(attacher->program) ? cnt : 1;
	const struct module *module = NULL;
	uint64_t addresses[PROBE_GROUP_MAX];

	for (size_t i = 0; i < cnt; i++) {
		const struct module *own = modules_at(node->modules, functions[i], &addresses[i]);

		if (!own || !own->elf || (module && own != module) || attacher->shortage)
			return false;
		module = own;
	}
	for (size_t i = 0; i < cnt; i += step) {
		if (!probe_attach_all(attacher->program, handler, node, module, addresses + i, step,
				      array_push(attacher->probes))) {
			attacher->shortage = is_shortage(errno) ? errno : 0;
			return false;
		}
	}
	return cnt > 0;
}

static bool attach_at(struct attacher *attacher, enum probe_handler handler, uint64_t function)
{
	return attach_all(attacher, handler, &function, 1);
}

/* Each attaches the start probe last, so that no operation's end is missed. */
static bool attach_pool(struct attacher *attacher, const struct pool_landmarks *pool)
{
	return attach_all(attacher, PROBE_WORK_DONE, pool->done, WORK_KIND_CNT) &&
	       attach_at(attacher, PROBE_WORK_RAN, pool->hand_back) &&
	       attach_at(attacher, PROBE_JOB_QUEUED, pool->submit_job) &&
	       attach_at(attacher, PROBE_WORK_QUEUED, pool->submit);
}

static bool attach_resolver(struct attacher *attacher, const struct resolver_landmarks *resolver)
{
	const uint64_t queries[] = { resolver->query, resolver->reverse_query };

	return attach_all(attacher, PROBE_QUERY_ANSWERED, resolver->callbacks,
			  resolver->callback_cnt) &&
	       attach_all(attacher, PROBE_QUERY_SENT, queries, ARRAY_SIZE(queries));
}

static bool attach_handles(struct attacher *attacher, const struct handle_landmarks *handles)
{
	const uint64_t steps[] = { handles->connect, handles->open };

	return attach_all(attacher, PROBE_HANDLE_OPEN, steps, ARRAY_SIZE(steps)) && handles->reuse;
}

/* As one group, unless nghttp2 is a library of its own. */
static bool attach_http2(struct attacher *attacher, const struct http2_layout *http2)
{
	struct modules *modules = attacher->process->node->modules;
	uint64_t functions[HTTP2_FUNCTION_CNT], address;
	size_t cnt = 0, first_cnt = HTTP2_SUBMIT_REQUEST;

	for (size_t i = 0; i < HTTP2_FUNCTION_CNT; i++)
		if (http2->functions[i])
			functions[cnt++] = http2->functions[i];
	if (modules_at(modules, functions[0], &address) ==
	    modules_at(modules, functions[first_cnt], &address))
		return attach_all(attacher, PROBE_HTTP2, functions, cnt);
	return attach_all(attacher, PROBE_HTTP2, functions, first_cnt) &&
	       attach_all(attacher, PROBE_HTTP2, functions + first_cnt, cnt - first_cnt);
}

static void warn_unless(bool works, const struct attacher *attacher, const char *missing)
{
	if (!works && !attacher->shortage)
		warner_say(
			attacher->process->naming->warner, WARNING_REQUESTS,
			"process %d: its Node.js is stripped or cannot be probed, so %s not seen",
			process_pid(attacher->process->node->process), missing);
}

int io_probes_attach(io_probes *probes, struct program *program,
		     const struct watched_process *process, struct landmarks *out)
{
	struct attacher attacher = { probes, program, process, 0 };
	struct landmarks found = landmarks_find(process->node);

	found.has_pool = found.has_pool && attach_pool(&attacher, &found.pool);
	warn_unless(found.has_pool, &attacher,
		    "slow files, dns.lookup() and a full thread pool are");
	warn_unless(attach_resolver(&attacher, &found.resolver), &attacher, "dns.resolve() is");
	warn_unless(attach_handles(&attacher, &found.handles), &attacher,
		    "the callers of most outgoing connections are");
	/* This one, and that on reuse, come and go: see requests/spare_probe.h. */
	warn_unless(found.handles.deliver, &attacher,
		    "the status of outgoing HTTPS, and database calls under TLS, are");
	found.has_http2 = found.has_http2 && attach_http2(&attacher, &found.http2);
	warn_unless(found.has_http2, &attacher, "HTTP/2 and gRPC are");
	/* Last, for io_probes_detach_url(). The first releases of Node 18 lack it. */
	if (found.handles.parse_url)
		attach_at(&attacher, PROBE_URL_PARSE, found.handles.parse_url);
	*out = found;
	return -attacher.shortage;
}

void io_probes_detach_url(io_probes *probes, struct program *program)
{
	program_detach(program, &probes->items[probes->cnt - 1]);
}

void io_probes_detach(io_probes *probes, struct program *program)
{
	array_for_each(hook, probes)
		program_detach(program, hook);
	array_free(probes);
}
