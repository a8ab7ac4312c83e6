#include "userspace/cli/commands.h"

int compare_command(int argc, char **argv)
{
	(void)argc, (void)argv;
	return EXIT_ERROR;
}
