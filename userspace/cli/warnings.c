#include "userspace/cli/warnings.h"

#include "userspace/report/render.h"

static void print_warning(void *context, const char *message)
{
	(void)context;
	fputs("loopscope: warning: ", stderr);
	terminal_put(stderr, message);
	fputc('\n', stderr);
}

const struct warner stderr_warner = { print_warning, NULL };
