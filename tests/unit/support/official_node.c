#include "tests/unit/support/official_node.h"

#include <cjson/cJSON.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/file.h"
#include "core/memory.h"
#include "tests/unit/support/unit.h"

static char *path_in_cache(const char *version)
{
	if (getenv("LOOPSCOPE_CACHE"))
		return must_format("%s/node/%s/bin/node", getenv("LOOPSCOPE_CACHE"), version);
	if (getenv("XDG_CACHE_HOME"))
		return must_format("%s/loopscope/node/%s/bin/node", getenv("XDG_CACHE_HOME"),
				   version);
	return must_format("%s/.cache/loopscope/node/%s/bin/node", getenv("HOME"), version);
}

char *official_node_path(const char *version)
{
	char *path = path_in_cache(version);

	if (access(path, X_OK) == 0)
		return path;
	free(path);
	print_message("Node %s is missing; scripts/test installs it\n", version);
	skip();
	return NULL;
}

int official_node_each(int (*test)(char *version))
{
	char *text = file_read_at(AT_FDCWD, "tests/node-versions.json", MIB, NULL);
	cJSON *lists = cJSON_Parse(text);
	int failed_cnt = !lists;

	for (const cJSON *list = lists ? lists->child : NULL; list; list = list->next) {
		for (const cJSON *version = list->child; version; version = version->next) {
			print_message("Node %s\n", version->valuestring);
			failed_cnt += test(version->valuestring);
		}
	}
	cJSON_Delete(lists);
	free(text);
	return failed_cnt;
}
