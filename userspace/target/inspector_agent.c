/*
 * What a process's inspector is really set to, from its memory. It only reads.
 * Flags do not tell where an inspector will open: process.title overwrites them, files add to them,
 * and process.debugPort and inspector.open() change the address for good. Node keeps the outcome in
 * its inspector::Agent, which is the `data` of the async handle that SIGUSR1 wakes.
 *
 * The Agent is known by its shape, the same from Node 18 to 26, so this needs no symbol. Another
 * shape, or another C++ library than libstdc++, is not recognised, and nothing is taken from it.
 */
#include "userspace/target/inspector_signal.h"

#include <errno.h>

#include "core/text.h"
#include "symbols/libuv/loop.h"
#include "userspace/target/node_loop.h"

#define AGENT_IO 24
#define AGENT_SCAN_SZ 256
#define IO_SCAN_SZ 256
/* std::make_shared puts its counts before the object. */
#define SHARED_COUNTS_SZ 16
#define MUTEX_SZ 40

/* std::string */
struct string_image {
	uint64_t bytes, sz;
	char local[16];
};

/* node::HostPort */
struct address_image {
	struct string_image host;
	uint16_t port;
};

/* The end of the Agent's DebugOptions, and the member after it. */
struct options_image {
	struct string_image publish_to;
	uint64_t publish_flags; /* bytes, or in later versions bits */
	struct address_image address_at_start;
	uint64_t address, address_counts; /* a shared pointer to a mutex and the present address */
};

struct node_inspector_agent {
	const struct process *process;
	uint64_t address;
	struct inspector_flags settings;
};

/* A longer one is cut. */
static bool read_string(const struct process *process, const struct string_image *string, char *out,
			size_t out_sz)
{
	size_t sz = MIN(string->sz, out_sz - 1);

	out[sz] = '\0';
	return sz && process_read(process, string->bytes, out, sz) && strlen(out) == sz;
}

static bool take_options(struct node_inspector_agent *agent, uint64_t at)
{
	struct options_image options;
	struct address_image address;
	char publish_to[64], host[INSPECTOR_HOST_SZ];

	if (!process_read(agent->process, at, &options, sizeof(options)) ||
	    options.address != options.address_counts + SHARED_COUNTS_SZ ||
	    !read_string(agent->process, &options.publish_to, publish_to, sizeof(publish_to)) ||
	    !(strstr(publish_to, "http") || strstr(publish_to, "stderr")) ||
	    !process_read(agent->process, options.address + MUTEX_SZ, &address, sizeof(address)))
		return false;
	/* inspector.open() takes an empty host too. */
	if (!read_string(agent->process, &address.host, host, sizeof(host)) && address.host.sz)
		return false;
	text_copy_valid(agent->settings.host, sizeof(agent->settings.host), host);
	agent->settings.port = address.port;
	agent->settings.unlisted = !strstr(publish_to, "http");
	agent->settings.may_be_incomplete = false;
	return true;
}

static bool leads_to_agent(void *context, const struct uv_handle_image *handle)
{
	struct node_inspector_agent *agent = context;

	if (handle->type != UV_ASYNC_HANDLE || !handle->data)
		return false;
	agent->address = handle->data;
	for (size_t offset = 0; offset < AGENT_SCAN_SZ; offset += sizeof(uint64_t))
		if (take_options(agent, handle->data + offset))
			return true;
	return false;
}

static bool find_agent(const struct node_process *node, struct node_inspector_agent *agent)
{
	struct node_loop loop;

	agent->process = node->process;
	return node_loop_find(node, process_pid(node->process), &loop) &&
	       loop_handles_find(node->process, loop.address, leads_to_agent, agent) > 0;
}

void inspector_settings_read(const struct node_process *node, struct inspector_flags *out)
{
	struct node_inspector_agent agent;

	inspector_flags_read(node->process, &agent.settings);
	find_agent(node, &agent);
	*out = agent.settings;
}

int inspector_settings_check(const struct inspector_flags *settings, pid_t pid, struct diag *d)
{
	if (settings->may_be_incomplete)
		return diag_fail(
			d, -EPERM,
			"process %d may have flags that /proc does not show, and where its "
			"inspector would listen cannot be read from its memory; run loopscope as "
			"root (sudo), or start the process with --inspect",
			pid);
	if (!inspector_host_is_loopback(settings->host))
		return diag_fail(
			d, -EPERM,
			"the inspector of process %d would listen beyond loopback, on '%s', where "
			"whoever reaches it can run code; start the process with "
			"--inspect-port=127.0.0.1:%u",
			pid, settings->host, settings->port);
	if (settings->unlisted)
		return diag_fail(
			d, -ENOTSUP,
			"process %d was started with an --inspect-publish-uid that hides its "
			"inspector; add http to that flag",
			pid);
	return 0;
}

/* It is the last member of the Agent's InspectorIo, which exists while the port is open. */
bool inspector_id_read(const struct node_process *node, char out[INSPECTOR_ID_SZ])
{
	struct node_inspector_agent agent = { 0 };
	uint64_t io = find_agent(node, &agent)
			      ? process_read_word(node->process, agent.address + AGENT_IO)
			      : 0;

	for (size_t offset = 0; io && offset < IO_SCAN_SZ; offset += sizeof(uint64_t)) {
		struct string_image id;

		if (process_read(node->process, io + offset, &id, sizeof(id)) &&
		    id.sz == INSPECTOR_ID_SZ - 1 &&
		    read_string(node->process, &id, out, INSPECTOR_ID_SZ) &&
		    strspn(out, "0123456789abcdef-") == id.sz)
			return true;
	}
	return false;
}
