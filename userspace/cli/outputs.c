#include "userspace/cli/outputs.h"

const struct option_group output_options = { (const struct option[]){ { 0 } }, "", NULL };

struct outputs *outputs_new(void)
{
	return NULL;
}

void outputs_free(struct outputs *outputs)
{
	free(outputs);
}

int outputs_open(struct outputs *outputs, struct event_sink *tap, struct diag *d)
{
	(void)outputs, (void)tap, (void)d;
	return 0;
}

int outputs_write(struct outputs *outputs, const struct report *report, bool json, int status)
{
	(void)outputs, (void)report, (void)json;
	return status;
}
