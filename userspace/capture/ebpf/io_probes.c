#include "userspace/capture/ebpf/io_probes.h"

#include "userspace/capture/ebpf/probes.h"

struct attacher {
	io_probes *probes;
	struct program *program;
	const struct node_process *node;
};

static bool attach_at(const struct attacher *attacher, enum probe_handler handler,
		      uint64_t function)
{
	uint64_t address;
	const struct module *module = modules_at(attacher->node->modules, function, &address);

	return module && module->elf &&
	       probe_attach(attacher->program, handler, attacher->node, module, address,
			    array_push(attacher->probes));
}

/* In each of these the beginning comes last, so that nothing is begun whose end would be missed. */
static bool attach_pool(const struct attacher *attacher, const struct pool_landmarks *pool)
{
	for (enum work_kind kind = 0; kind < WORK_KIND_CNT; kind++)
		if (!attach_at(attacher, PROBE_WORK_DONE, pool->done[kind]))
			return false;
	return attach_at(attacher, PROBE_WORK_RAN, pool->hand_back) &&
	       attach_at(attacher, PROBE_JOB_QUEUED, pool->submit_job) &&
	       attach_at(attacher, PROBE_WORK_QUEUED, pool->submit);
}

static bool attach_resolver(const struct attacher *attacher,
			    const struct resolver_landmarks *resolver)
{
	for (size_t i = 0; i < resolver->callback_cnt; i++)
		if (!attach_at(attacher, PROBE_QUERY_ANSWERED, resolver->callbacks[i]))
			return false;
	return resolver->callback_cnt && attach_at(attacher, PROBE_QUERY_SENT, resolver->query) &&
	       attach_at(attacher, PROBE_QUERY_SENT, resolver->reverse_query);
}

static bool attach_handles(const struct attacher *attacher, const struct handle_landmarks *handles)
{
	return attach_at(attacher, PROBE_HANDLE_CONNECT, handles->connect) &&
	       attach_at(attacher, PROBE_HANDLE_OPEN, handles->open) &&
	       attach_at(attacher, PROBE_HANDLE_REUSE, handles->reuse);
}

static void warn_unless(bool works, const struct watched_process *process, const char *missing)
{
	if (!works)
		warner_say(
			process->naming->warner,
			"process %d: its Node.js is stripped or cannot be probed, so %s not seen",
			process_pid(process->node->process), missing);
}

struct landmarks io_probes_attach(io_probes *probes, struct program *program,
				  const struct watched_process *process)
{
	struct attacher attacher = { probes, program, process->node };
	struct landmarks found = landmarks_find(process->node);

	found.has_pool = found.has_pool && attach_pool(&attacher, &found.pool);
	warn_unless(found.has_pool, process, "slow files, dns.lookup() and a full thread pool are");
	warn_unless(attach_resolver(&attacher, &found.resolver), process, "dns.resolve() is");
	warn_unless(attach_handles(&attacher, &found.handles), process,
		    "the callers of most outgoing connections are");
	/* The first releases of Node 18 lack it. */
	if (found.handles.parse_url)
		attach_at(&attacher, PROBE_URL_PARSE, found.handles.parse_url);
	found.has_deliveries = attach_at(&attacher, PROBE_DELIVER, found.handles.deliver);
	warn_unless(found.has_deliveries, process, "the status of outgoing HTTPS is");
	return found;
}

void io_probes_detach(io_probes *probes, struct program *program)
{
	array_for_each(hook, probes)
		program_detach(program, hook);
	array_free(probes);
}
