/* The host that loopscope runs on. */
#pragma once

#include <sys/utsname.h>

#include "core/text.h"

#define HOST_NAME_SZ 256

/* This host's name, as valid UTF-8. */
static inline void host_name(char out[HOST_NAME_SZ])
{
	struct utsname system = { 0 };

	uname(&system);
	text_copy_valid(out, HOST_NAME_SZ, system.nodename);
}
