/* The input is a perf map, read when half of it has been written and again when it is whole. */
#include "symbols/perf_map/perf_map.h"

#include <unistd.h>

#include "tests/fuzz/fuzz.h"

#define LOOKUPS_MAX 64

static void look_up(struct perf_map *map, const char *line)
{
	struct js_site site;

	for (int i = 0; line && i < LOOKUPS_MAX; i++) {
		if (perf_map_find(map, strtoull(line, NULL, 16) + 1, &site)) {
			fuzz_read_text(site.name);
			fuzz_read_text(site.url);
		}
		line = strchr(line, '\n');
		line += line != NULL;
	}
}

static void run(const char *data, size_t sz)
{
	char *path = must_format("/tmp/perf-%d.map", getpid());
	struct perf_map *map = perf_map_new(fuzz_self, &fuzz_warner);

	for (size_t half_cnt = 1; half_cnt <= 2; half_cnt++) {
		fuzz_write(path, data, sz * half_cnt / 2);
		perf_map_refresh(map);
		look_up(map, data);
	}
	perf_map_free(map);
	unlink(path);
	free(path);
}

const struct harness perf_map_harness = { "perf_map", NULL, run, fuzz_exaggerate_text };
