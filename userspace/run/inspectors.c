#include "userspace/run/inspectors.h"

#include <errno.h>

struct inspectors {
	struct inspectors_setting setting;
	ARRAY_OF(struct inspector *) list;
	struct diag failure;
};

static struct inspector_options options_for(const struct inspection_options *options,
					    const struct inspectors_setting *setting, pid_t pid)
{
	return (struct inspector_options){
		.access = { pid, options->host, options->port, options->target, setting->cache,
			    setting->warner, setting->alarm, options->on_inspector_opened },
		.probe = { .interval_ns = options->interval_ns
						  ? options->interval_ns
						  : LAG_INTERVAL_DEFAULT_MS * NS_PER_MS,
			   .lag_threshold_ns = setting->threshold_ns,
			   .io_threshold_ns = setting->io_threshold_ns },
		.profiles = setting->is_engine,
		.names_target = options->names_target,
		.heap_stats = options->heap_stats,
		.forces_snapshot = options->forces_snapshot,
		.catalog = setting->catalog,
		.sink = setting->sink,
	};
}

static int add_target(struct inspectors *inspectors, const struct inspection_options *options,
		      pid_t pid, struct diag *d)
{
	struct inspector_options wanted = options_for(options, &inspectors->setting, pid);
	struct inspector *inspector;
	int err = inspector_open(&wanted, &inspector, d);

	if (!err)
		*array_push(&inspectors->list) = inspector;
	/* A target that is not there is a mistake in the command, whatever the engine. */
	if (!err || inspectors->setting.is_engine || err == -ERANGE ||
	    (err == -EOWNERDEAD && inspectors->setting.pids->cnt == 1))
		return err;
	warner_say(inspectors->setting.warner, WARNING_INSPECTOR,
		   "going on without the inspector: %s", d->message);
	return 0;
}

static bool came_before(const pid_list *pids, const pid_t *pid)
{
	for (const pid_t *earlier = pids->items; earlier < pid; earlier++)
		if (*earlier == *pid)
			return true;
	return false;
}

int inspectors_open(const struct inspection_options *options,
		    const struct inspectors_setting *setting, struct inspectors **out,
		    struct diag *d)
{
	struct inspectors *inspectors = must_calloc(1, sizeof(*inspectors));
	int err = 0;

	inspectors->setting = *setting;
	if (!setting->pids->cnt)
		err = add_target(inspectors, options, 0, d);
	array_for_each(pid, setting->pids) {
		if (!err && !came_before(setting->pids, pid))
			err = add_target(inspectors, options, *pid, d);
		inspectors_step(inspectors);
	}
	if (err)
		inspectors_free(inspectors);
	else
		*out = inspectors;
	return err;
}

int inspectors_begin(struct inspectors *inspectors, uint64_t from_ns, struct diag *d)
{
	int err = 0;

	array_for_each(inspector, &inspectors->list) {
		if (!err)
			err = inspector_begin(*inspector, from_ns, d);
		inspectors_step(inspectors);
	}
	return err;
}

size_t inspectors_cnt(const struct inspectors *inspectors)
{
	size_t cnt = 0;

	array_for_each(inspector, &inspectors->list)
		cnt += inspector_fd(*inspector) >= 0;
	return cnt;
}

void inspectors_add_inputs(const struct inspectors *inspectors, poll_list *inputs)
{
	array_for_each(inspector, &inspectors->list)
		*array_push(inputs) = (struct pollfd){ inspector_fd(*inspector), POLLIN, 0 };
}

void inspectors_step(struct inspectors *inspectors)
{
	array_for_each(inspector, &inspectors->list) {
		struct diag why;

		if (!inspector_step(*inspector, &why))
			continue;
		if (inspectors->setting.is_engine)
			inspectors->failure = why;
		else
			warner_say(inspectors->setting.warner, WARNING_INSPECTOR,
				   "going on without the inspector: %s", why.message);
	}
}

struct diag inspectors_failure(const struct inspectors *inspectors)
{
	return inspectors->failure;
}

void inspectors_end(struct inspectors *inspectors, uint64_t until_ns)
{
	array_for_each(inspector, &inspectors->list)
		inspector_end(*inspector, until_ns);
}

int inspectors_take_snapshot(struct inspectors *inspectors, int fd,
			     struct snapshot_listener listener, struct diag *d)
{
	if (!inspectors->list.cnt)
		return diag_fail(
			d, -ENOTCONN,
			"no heap snapshot was taken: it needs the inspector, and a warning "
			"says why that was not to be had");
	return inspector_take_snapshot(inspectors->list.items[0], fd, listener, d);
}

void inspectors_free(struct inspectors *inspectors)
{
	if (!inspectors)
		return;
	array_for_each(inspector, &inspectors->list)
		inspector_free(*inspector);
	array_free(&inspectors->list);
	free(inspectors);
}
