#include "userspace/pipeline/inspection.h"

#include <errno.h>

struct inspection {
	struct inspection_setting setting;
	ARRAY_OF(struct inspector *) inspectors;
	struct diag failure;
};

static struct inspector_options options_for(const struct inspection_options *options,
					    const struct inspection_setting *setting, pid_t pid)
{
	return (struct inspector_options){
		.access = { pid, options->host, options->port, options->target, setting->cache,
			    setting->warner, setting->alarm },
		.probe = { .interval_ns = options->interval_ns
						  ? options->interval_ns
						  : LAG_INTERVAL_DEFAULT_MS * NS_PER_MS,
			   .lag_threshold_ns = setting->threshold_ns,
			   .io_threshold_ns = setting->io_threshold_ns },
		.profiles = setting->is_engine,
		.heap_stats = options->heap_stats,
		.catalog = setting->catalog,
		.sink = setting->sink,
	};
}

static int add_target(struct inspection *inspection, const struct inspection_options *options,
		      pid_t pid, struct diag *d)
{
	struct inspector_options wanted = options_for(options, &inspection->setting, pid);
	struct inspector *inspector;
	int err = inspector_open(&wanted, &inspector, d);

	if (!err)
		*array_push(&inspection->inspectors) = inspector;
	/* A target that is not there is a mistake in the command, whatever the engine. */
	if (!err || inspection->setting.is_engine || err == -ERANGE ||
	    (err == -EOWNERDEAD && inspection->setting.pids->cnt == 1))
		return err;
	warner_say(inspection->setting.warner, "going on without the inspector: %s", d->message);
	return 0;
}

static bool came_before(const pid_list *pids, const pid_t *pid)
{
	for (const pid_t *earlier = pids->items; earlier < pid; earlier++)
		if (*earlier == *pid)
			return true;
	return false;
}

int inspection_open(const struct inspection_options *options,
		    const struct inspection_setting *setting, struct inspection **out,
		    struct diag *d)
{
	struct inspection *inspection = must_calloc(1, sizeof(*inspection));
	int err = 0;

	inspection->setting = *setting;
	if (!setting->pids->cnt)
		err = add_target(inspection, options, 0, d);
	array_for_each(pid, setting->pids) {
		if (!err && !came_before(setting->pids, pid))
			err = add_target(inspection, options, *pid, d);
		inspection_step(inspection);
	}
	if (err)
		inspection_free(inspection);
	else
		*out = inspection;
	return err;
}

int inspection_begin(struct inspection *inspection, uint64_t from_ns, struct diag *d)
{
	int err = 0;

	array_for_each(inspector, &inspection->inspectors) {
		if (!err)
			err = inspector_begin(*inspector, from_ns, d);
		inspection_step(inspection);
	}
	return err;
}

size_t inspection_cnt(const struct inspection *inspection)
{
	size_t cnt = 0;

	array_for_each(inspector, &inspection->inspectors)
		cnt += inspector_fd(*inspector) >= 0;
	return cnt;
}

void inspection_add_inputs(const struct inspection *inspection, poll_list *inputs)
{
	array_for_each(inspector, &inspection->inspectors)
		*array_push(inputs) = (struct pollfd){ inspector_fd(*inspector), POLLIN, 0 };
}

void inspection_step(struct inspection *inspection)
{
	array_for_each(inspector, &inspection->inspectors) {
		struct diag why;

		if (!inspector_step(*inspector, &why))
			continue;
		if (inspection->setting.is_engine)
			inspection->failure = why;
		else
			warner_say(inspection->setting.warner, "going on without the inspector: %s",
				   why.message);
	}
}

struct diag inspection_failure(const struct inspection *inspection)
{
	return inspection->failure;
}

void inspection_end(struct inspection *inspection, uint64_t until_ns)
{
	array_for_each(inspector, &inspection->inspectors)
		inspector_end(*inspector, until_ns);
}

int inspection_take_snapshot(struct inspection *inspection, int fd,
			     struct snapshot_listener listener, struct diag *d)
{
	if (!inspection->inspectors.cnt)
		return diag_fail(
			d, -ENOTCONN,
			"no heap snapshot was taken: it needs the inspector, and a warning "
			"says why that was not to be had");
	return inspector_take_snapshot(inspection->inspectors.items[0], fd, listener, d);
}

void inspection_free(struct inspection *inspection)
{
	if (!inspection)
		return;
	array_for_each(inspector, &inspection->inspectors)
		inspector_free(*inspector);
	array_free(&inspection->inspectors);
	free(inspection);
}
