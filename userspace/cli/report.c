#include "userspace/cli/commands.h"

int report_command(int argc, char **argv)
{
	(void)argc, (void)argv;
	return EXIT_ERROR;
}
