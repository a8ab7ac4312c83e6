#include "userspace/cli/commands.h"

#include "core/file.h"

/* Made by the build, which has another for the static binary. */
EMBED_TEXT(built_in_licences, "licences.txt");

const char *licences_text(void)
{
	return built_in_licences;
}
