#include "core/shortage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "core/file.h"

#define DESCRIPTOR_RESERVE 20

bool is_shortage(int error)
{
	return error == EMFILE || error == ENFILE || error == ENOMEM;
}

/* The lowest free number is given out first, so those above it stand for the free ones. */
bool descriptors_available(size_t cnt)
{
	int lowest = open("/", O_PATH | O_CLOEXEC);

	file_close(lowest);
	if (lowest < 0)
		return !is_shortage(errno);
	if ((long)cnt + lowest + DESCRIPTOR_RESERVE <= sysconf(_SC_OPEN_MAX))
		return true;
	errno = EMFILE;
	return false;
}

int shortage_fail(struct diag *d, int error, const char *action_format, ...)
{
	char action[128];
	va_list args;

	va_start(args, action_format);
	vsnprintf(action, sizeof(action), action_format, args);
	va_end(args);
	if (error == EMFILE)
		return diag_fail(
			d, -error,
			"cannot %s: loopscope has reached its limit of %ld open files; raise "
			"the hard limit (ulimit -n, LimitNOFILE= or docker's --ulimit "
			"nofile=), or watch fewer processes",
			action, sysconf(_SC_OPEN_MAX));
	if (error == ENFILE)
		return diag_fail(d, -error,
				 "cannot %s: the host has reached its limit of open files; raise "
				 "fs.file-max",
				 action);
	return diag_fail(d, -error,
			 "cannot %s: the kernel is out of memory for it; free some, or raise "
			 "loopscope's memory limit",
			 action);
}
