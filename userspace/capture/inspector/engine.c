/* The inspector as an engine: one connection for each target. It may also run beside another. */
#include <errno.h>

#include "userspace/capture/inspector/inspector.h"
#include "userspace/capture/inspector/profiler.h"

#define LAG_INTERVAL_DEFAULT_NS (100 * NS_PER_MS)

struct inspector_engine {
	struct engine base;
	struct inspector_setting setting;
	ARRAY_OF(struct inspector *) targets;
};

static struct inspector_engine *engine_of(const struct engine *base)
{
	return (struct inspector_engine *)base;
}

static void go_on_without(const struct inspector_engine *engine, const struct diag *why)
{
	warner_say(engine->setting.access.warner, WARNING_INSPECTOR,
		   "going on without the inspector: %s", why->message);
}

static int add_target(struct inspector_engine *engine, pid_t pid, struct diag *d)
{
	struct inspector *inspector;
	int err = inspector_open(&engine->setting, pid, &inspector, d);

	if (!err)
		*array_push(&engine->targets) = inspector;
	/* A target that is not there is a mistake in the command, whatever the engine. */
	if (!err || engine->setting.finds_stalls || err == -ERANGE ||
	    (err == -EOWNERDEAD && engine->setting.pids->cnt == 1))
		return err;
	go_on_without(engine, d);
	return 0;
}

static void drain(struct engine *base, bool last)
{
	struct inspector_engine *engine = engine_of(base);

	(void)last;
	array_for_each(inspector, &engine->targets) {
		struct diag why;

		if (!inspector_step(*inspector, &why))
			continue;
		if (engine->setting.finds_stalls)
			*engine->setting.failure = why;
		else
			go_on_without(engine, &why);
	}
}

static void free_engine(struct engine *base)
{
	array_for_each(inspector, &engine_of(base)->targets)
		inspector_free(*inspector);
	array_free(&engine_of(base)->targets);
	free(base);
}

static bool came_before(const pid_list *pids, const pid_t *pid)
{
	for (const pid_t *earlier = pids->items; earlier < pid; earlier++)
		if (*earlier == *pid)
			return true;
	return false;
}

static int open_engine(const struct engine_options *options, struct engine **out, struct diag *d)
{
	struct inspector_engine *engine = must_calloc(1, sizeof(*engine));
	const pid_list *pids = options->inspector->pids;
	int err = 0;

	engine->base =
		(struct engine){ .kind = &inspector_engine,
				 .threshold_ns = options->threshold_ns,
				 .resolution_ns = profiler_resolution_ns(options->threshold_ns) };
	engine->setting = *options->inspector;
	engine->setting.probe = (struct probe_settings){
		.interval_ns = engine->setting.access.asked->interval_ns ?: LAG_INTERVAL_DEFAULT_NS,
		.lag_threshold_ns = options->threshold_ns,
		/* An engine that follows requests sees slow I/O too. */
		.io_threshold_ns = options->requests.wanted ? 0 : options->requests.slow_io_ns,
	};
	if (!pids->cnt)
		err = add_target(engine, 0, d);
	array_for_each(pid, pids) {
		if (!err && !came_before(pids, pid))
			err = add_target(engine, *pid, d);
		/* The probes in earlier targets remove themselves unless they are drained. */
		drain(&engine->base, false);
	}
	if (err)
		free_engine(&engine->base);
	else
		*out = &engine->base;
	return err;
}

static int begin(struct engine *base, uint64_t from_ns, struct diag *d)
{
	int err = 0;

	array_for_each(inspector, &engine_of(base)->targets) {
		if (!err)
			err = inspector_begin(*inspector, from_ns, d);
		drain(base, false);
	}
	return err;
}

static void end(struct engine *base, uint64_t until_ns)
{
	array_for_each(inspector, &engine_of(base)->targets)
		inspector_end(*inspector, until_ns);
}

static size_t process_cnt(const struct engine *base)
{
	size_t cnt = 0;

	array_for_each(inspector, &engine_of(base)->targets)
		cnt += inspector_fd(*inspector) >= 0;
	return cnt;
}

static void add_inputs(const struct engine *base, poll_list *inputs)
{
	array_for_each(inspector, &engine_of(base)->targets)
		poll_list_add(inputs, inspector_fd(*inspector));
}

int inspector_engine_take_snapshot(struct engine *engine, int fd, struct snapshot_listener listener,
				   struct diag *d)
{
	if (!engine_of(engine)->targets.cnt)
		return diag_fail(
			d, -ENOTCONN,
			"no heap snapshot was taken: it needs the inspector, and a warning "
			"says why that could not be used");
	return inspector_take_snapshot(engine_of(engine)->targets.items[0], fd, listener, d);
}

const struct engine_kind inspector_engine = {
	.name = "cdp",
	.flags = ENGINE_USES_INSPECTOR,
	.limits = "V8's profiler sees only the JavaScript of one thread. JSON, regular "
		  "expressions, errors and Atomics.wait are told from the source of the "
		  "hot line. Locks, blocked output, throttling, starvation, paging, "
		  "overload and promise loops mostly show as unknown. Wake delays, paths "
		  "and commands are not seen.",
	.open = open_engine,
	.free = free_engine,
	.add_inputs = add_inputs,
	.drain = drain,
	.begin = begin,
	.end = end,
	.process_cnt = process_cnt,
};
