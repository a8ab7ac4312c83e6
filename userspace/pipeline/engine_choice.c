#include "userspace/pipeline/engine_choice.h"

int engine_choose(const char *name, const struct engine_options *options, struct engine **out,
		  struct diag *d)
{
	(void)name;
	return ebpf_engine.open(options, out, d);
}
