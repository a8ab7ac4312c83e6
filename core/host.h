/* The host that loopscope runs on. */
#pragma once

#include <stdlib.h>
#include <sys/utsname.h>

#include "core/text.h"

#define HOST_NAME_SZ 256

/* This host's name, as valid UTF-8. A container has a name of its own, and so is told its host's.
 */
static inline void host_name(char out[HOST_NAME_SZ])
{
	const char *given = getenv("LOOPSCOPE_HOST");
	struct utsname system = { 0 };

	uname(&system);
	text_copy_valid(out, HOST_NAME_SZ, given && *given ? given : system.nodename);
}
