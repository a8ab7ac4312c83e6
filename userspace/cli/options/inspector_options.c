#include "userspace/cli/options/inspector_options.h"

#include <errno.h>
#include <string.h>

#include "userspace/cli/console.h"
#include "userspace/cli/options/arguments.h"

enum {
	OPTION_INSPECT = OPTION_LONG_ONLY,
	OPTION_LIST_TARGETS,
	OPTION_TARGET,
	OPTION_HEAP_STATS,
	OPTION_HEAP_SNAPSHOT,
	OPTION_FORCE_SNAPSHOT,
	OPTION_CLOSE_INSPECTOR,
};

static int parse_host(const char *text, char out[CDP_HOST_SZ], struct diag *d)
{
	size_t sz = strlen(text);
	bool in_brackets = sz > 2 && text[0] == '[' && text[sz - 1] == ']';

	if (!sz || sz >= CDP_HOST_SZ)
		return diag_fail(d, -EINVAL, "--host cannot be '%.60s'; give a name or an address",
				 text);
	snprintf(out, CDP_HOST_SZ, "%.*s", (int)(in_brackets ? sz - 2 : sz), text + in_brackets);
	return 0;
}

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct inspector_request *request = settings;
	struct inspection_options *out = &request->inspection;
	unsigned long number = 0;
	int err = 0;

	out->wanted = true;
	for (const struct option *known = inspector_option_group.options; known->name; known++)
		if (known->val == option && !out->on_inspector_opened.warn)
			out->on_inspector_opened = inspector_announcer(known->name);
	switch (option) {
	case 'H':
		return parse_host(typed_clean(value).text, request->host, d);
	case 'P':
		err = parse_whole_number("--port", value, 1, UINT16_MAX, &number, d);
		out->port = (uint16_t)number;
		return err;
	case 'i':
		return parse_milliseconds("--interval", value, &out->interval_ns, d);
	case OPTION_TARGET:
		err = parse_whole_number("--target", value, 0, CDP_TARGET_MAX - 1, &number, d);
		out->target = number;
		out->names_target = true;
		return err;
	case OPTION_HEAP_SNAPSHOT:
		request->snapshot_path = value;
		out->heap_stats = true;
		return 0;
	default:
		out->heap_stats |= option == OPTION_HEAP_STATS;
		out->forces_snapshot |= option == OPTION_FORCE_SNAPSHOT;
		request->lists_targets |= option == OPTION_LIST_TARGETS;
		request->closes |= option == OPTION_CLOSE_INSPECTOR;
		return 0;
	}
}

const struct option_group inspector_option_group = {
	(const struct option[]){
		{ "inspect", no_argument, NULL, OPTION_INSPECT },
		{ "host", required_argument, NULL, 'H' },
		{ "port", required_argument, NULL, 'P' },
		{ "interval", required_argument, NULL, 'i' },
		{ "list-targets", no_argument, NULL, OPTION_LIST_TARGETS },
		{ "target", required_argument, NULL, OPTION_TARGET },
		{ "heap-stats", no_argument, NULL, OPTION_HEAP_STATS },
		{ "heap-snapshot", required_argument, NULL, OPTION_HEAP_SNAPSHOT },
		{ "force-snapshot", no_argument, NULL, OPTION_FORCE_SNAPSHOT },
		{ "close-inspector", no_argument, NULL, OPTION_CLOSE_INSPECTOR },
		{ 0 },
	},
	"\nThrough Node's inspector, which these open if need be, and close again:\n"
	"      --inspect           also measure lag and slow I/O inside the process\n"
	"  -P, --port PORT         an inspector that is open; with no pid, implies --engine cdp\n"
	"  -H, --host HOST         where that port is (127.0.0.1)\n"
	"  -i, --interval MS       how often the probe looks for lag (100)\n"
	"      --list-targets      list the main thread and the workers, and exit\n"
	"      --target N          the one of them to inspect (0)\n"
	"      --heap-stats        show the memory in use before and after\n"
	"      --heap-snapshot FILE  write one at the end; it stops the process for a while\n"
	"      --force-snapshot    take it even where memory may run out, which can kill the "
	"process\n"
	"      --close-inspector   close the inspector of each PID, and exit\n",
	take_option,
};

static int check_combination(const struct inspector_request *request,
			     const struct live_options *live, struct diag *d)
{
	const char *for_one = request->inspection.port ? "--port"
			      : request->snapshot_path ? "--heap-snapshot"
			      : request->lists_targets ? "--list-targets"
						       : NULL;

	if (for_one && live->pids.cnt > 1)
		return diag_fail(d, -EINVAL, "%s is for one process; give only one pid", for_one);
	if (request->inspection.forces_snapshot && !request->snapshot_path)
		return diag_fail(d, -EINVAL,
				 "--force-snapshot needs --heap-snapshot FILE; add that");
	if (request->closes && !live->pids.cnt)
		return diag_fail(d, -EINVAL,
				 "--close-inspector needs a pid; `loopscope ps` lists them");
	if (*request->host && live->pids.cnt && !request->inspection.port)
		return diag_fail(
			d, -EINVAL,
			"--host needs --port; a pid's own inspector is found without either");
	if (live->inspection.port && !live->pids.cnt && live->engine != &auto_engine &&
	    !engine_has(live->engine, ENGINE_USES_INSPECTOR))
		return diag_fail(d, -EINVAL,
				 "the %s engine needs a pid; give one, or leave out --engine",
				 live->engine->name);
	return 0;
}

int inspector_request_apply(const struct inspector_request *request, struct live_options *live,
			    struct diag *d)
{
	struct inspection_options *out = &live->inspection;
	struct warner of_engine = out->on_inspector_opened;

	*out = request->inspection;
	if (!out->wanted)
		out->on_inspector_opened = of_engine;
	out->wanted |= live->io_threshold_ns && engine_has(live->engine, ENGINE_USES_INSPECTOR);
	/* Slow I/O alone is no reason to open the inspector: eBPF sees it from outside. */
	live->requests |= live->io_threshold_ns && !out->wanted &&
			  engine_has(live->engine, ENGINE_FOLLOWS_REQUESTS);
	out->host = *request->host ? request->host : NULL;
	out->alarm = (struct warner){ print_labelled, "DANGER: " };
	if (!live->pids.cnt && !out->port && (out->host || request->lists_targets))
		out->port = INSPECTOR_PORT_DEFAULT;

	int err = check_combination(request, live, d);

	if (out->port && !live->pids.cnt)
		live->engine = &inspector_engine;
	return err;
}
