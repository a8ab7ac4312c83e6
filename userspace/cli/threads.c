#include "userspace/cli/commands.h"

int threads_command(int argc, char **argv)
{
	(void)argc, (void)argv;
	return EXIT_ERROR;
}
