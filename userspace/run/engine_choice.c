#include "userspace/run/engine_choice.h"

#include <errno.h>

#include "core/text.h"

#define WHAT_EBPF_ADDS "exact lengths and GC pauses, kernel frames and no stops"

const char *engine_named(const char *name)
{
	static const char *const names[] = { "auto", "ebpf", "ptrace", "cdp" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equals(name, names[i]))
			return names[i];
	return NULL;
}

int engine_check_options(const struct live_options *options, struct diag *d)
{
	if (options->fixed_period_ns && !text_equals(options->engine, ebpf_engine.name))
		return diag_fail(d, -EINVAL,
				 "only the eBPF engine has a --sample-rate; leave it out, or give "
				 "--engine ebpf");
	if (options->requests && !text_equals(options->engine, ebpf_engine.name) &&
	    !text_equals(options->engine, "auto"))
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

int engine_choose(const struct live_options *live, const struct warner *warner, struct engine **out,
		  struct diag *d)
{
	const struct engine_options *options =
		&(struct engine_options){ live->threshold_ns,
					  warner,
					  live->fixed_period_ns,
					  { live->requests,
					    live->has_slow ? live->slow_ns : live->threshold_ns,
					    live_slow_io_ns(live) } };
	const char *name = live->requests ? ebpf_engine.name : live->engine;

	if (text_equals(name, ptrace_engine.name))
		return ptrace_engine.open(options, out, d);

	int err = ebpf_engine.open(options, out, d);

	if (!text_equals(name, "auto") || (err != -EPERM && err != -ENOTSUP))
		return err;

	char *advice =
		err == -EPERM
			? must_strdup("using the ptrace engine; as root (sudo), or with "
				      "CAP_SYS_ADMIN too, eBPF would add " WHAT_EBPF_ADDS)
			: must_format("using the ptrace engine; eBPF would add " WHAT_EBPF_ADDS
				      ", but %s",
				      d->message);

	err = ptrace_engine.open(options, out, d);
	if (!err)
		ptrace_engine_advise(*out, advice);
	free(advice);
	return err;
}
