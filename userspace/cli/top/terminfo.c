/* The names in <term.h> clash with ours, so no other file includes it. */
#include "userspace/cli/top/terminfo.h"

#include <curses.h>
#include <term.h>
#include <unistd.h>

#include "core/file.h"

EMBED_TEXT(built_in_terminfo, "terminfo.txt");

bool terminfo_load(void)
{
	int found = 0;

	if (setupterm(NULL, STDOUT_FILENO, &found) == OK)
		return cursor_address != NULL;
	setenv("TERMINFO", built_in_terminfo, 1);
	setenv("TERM", "loopscope-ansi", 1);
	return setupterm(NULL, STDOUT_FILENO, &found) == OK;
}

void terminfo_put_reset(void)
{
	const char *const sequences[] = { exit_attribute_mode, cursor_normal, keypad_local,
					  exit_ca_mode };

	for (size_t i = 0; i < ARRAY_SIZE(sequences); i++)
		if (sequences[i])
			putp(sequences[i]);
	fflush(stdout);
}

void terminfo_release(void)
{
	del_curterm(cur_term);
}
