/* The table of engines. Opens the one that was asked for, or the best that the rights allow. */
#include <errno.h>

#include "core/text.h"
#include "userspace/run/live.h"
#include "userspace/target/rights.h"

#define IO_THRESHOLD_DEFAULT_NS (500 * NS_PER_MS)
#define WHAT_EBPF_ADDS "exact lengths and GC pauses, kernel frames and no stops"

/* Never the cdp engine: it opens a port in the target, so the user must ask for it. */
static int open_best(const struct engine_options *options, struct engine **out, struct diag *d)
{
	int err = ebpf_engine.open(options, out, d);

	if (options->requests.wanted || (err != -EPERM && err != -ENOTSUP && err != -EDQUOT))
		return err;

	struct engine_options fallback = *options;
	char *warning =
		err == -EPERM
			? must_format("using the ptrace engine; eBPF would add " WHAT_EBPF_ADDS
				      "; for that, %s",
				      rights_advice(GUARDED_BPF).message)
			: must_format("using the ptrace engine; eBPF would add " WHAT_EBPF_ADDS
				      ", but %s",
				      d->message);

	fallback.fallback_warning = warning;
	err = ptrace_engine.open(&fallback, out, d);
	free(warning);
	return err;
}

const struct engine_kind auto_engine = {
	.name = "auto",
	.flags = ENGINE_TAKES_PROCESSES | ENGINE_FOLLOWS_REQUESTS | ENGINE_USES_BPF,
	.open = open_best,
};

const struct engine_kind *engine_named(const char *name)
{
	static const struct engine_kind *const kinds[] = { &auto_engine, &ebpf_engine,
							   &ptrace_engine, &inspector_engine };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (text_equals(name, kinds[i]->name))
			return kinds[i];
	return NULL;
}

int engine_check_options(const struct live_options *options, struct diag *d)
{
	if (options->fixed_period_ns && !engine_has(options->engine, ENGINE_HAS_SAMPLE_RATE))
		return diag_fail(d, -EINVAL,
				 "only the eBPF engine has a --sample-rate; leave it out, or give "
				 "--engine ebpf");
	if (options->requests && !engine_has(options->engine, ENGINE_FOLLOWS_REQUESTS))
		return diag_fail(
			d, -EINVAL,
			"only the eBPF engine follows --requests; give a pid, and leave out "
			"--engine");
	if (options->has_slow && !options->requests)
		return diag_fail(d, -EINVAL, "--slow is about requests; add --requests");
	if (options->io_threshold_ns && !options->requests && !options->inspection.wanted)
		return diag_fail(
			d, -EINVAL,
			"--io-threshold is about I/O that this run does not watch; add "
			"--requests, which takes the eBPF engine, or in a live report --inspect");
	return 0;
}

struct engine_options engine_options_of(const struct live_options *live,
					const struct warner *warner)
{
	return (struct engine_options){
		.threshold_ns = live->threshold_ns,
		.warner = warner,
		.fixed_period_ns = live->fixed_period_ns,
		.requests = { live->requests, live->has_slow ? live->slow_ns : live->threshold_ns,
			      live->no_io ? 0 : live->io_threshold_ns ?: IO_THRESHOLD_DEFAULT_NS },
	};
}
