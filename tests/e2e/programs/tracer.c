/* Holds a process as a debugger does, until its input ends. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>

int main(int argc, char **argv)
{
	if (argc < 2 || ptrace(PTRACE_SEIZE, strtol(argv[1], NULL, 10), NULL, NULL))
		return 1;
	puts("holding");
	fflush(stdout);
	return getchar() != EOF;
}
