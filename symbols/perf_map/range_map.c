#include "symbols/perf_map/range_map.h"

static uint64_t end_of(const struct range *range)
{
	return range->start + range->sz;
}

static struct range_run overlay(const struct range_run *older, const struct range_run *newer)
{
	/* Each newer range can cut an older one in two. */
	struct range *out = must_realloc(NULL, older->cnt + 2 * newer->cnt, sizeof(*out));
	uint64_t covered_end = 0;
	size_t cnt = 0, old = 0;

	for (size_t next = 0; next <= newer->cnt; next++) {
		uint64_t limit = next < newer->cnt ? newer->ranges[next].start : UINT64_MAX;

		for (; old < older->cnt; old++) {
			const struct range *range = &older->ranges[old];
			uint64_t start = MAX(range->start, covered_end);
			uint64_t end = MIN(end_of(range), limit);

			if (start < end)
				out[cnt++] = (struct range){ start, (uint32_t)(end - start),
							     range->value };
			if (end_of(range) > limit)
				break;
		}
		if (next < newer->cnt) {
			out[cnt++] = newer->ranges[next];
			covered_end = end_of(&newer->ranges[next]);
		}
	}
	return (struct range_run){ must_realloc(out, cnt, sizeof(*out)), cnt };
}

void range_map_add(struct range_map *map, struct range range)
{
	struct range_run run = { must_copy(&range, sizeof(range)), 1 };

	while (map->runs.cnt && map->runs.items[map->runs.cnt - 1].cnt <= 2 * run.cnt) {
		struct range_run older = map->runs.items[--map->runs.cnt], newer = run;

		run = overlay(&older, &newer);
		free(older.ranges);
		free(newer.ranges);
	}
	*array_push(&map->runs) = run;
}

static int compare_to_range(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct range *range = item;

	return address < range->start ? -1 : address >= end_of(range);
}

bool range_map_find(const struct range_map *map, uint64_t address, uint32_t *value)
{
	for (size_t i = map->runs.cnt; i--;) {
		const struct range_run *run = &map->runs.items[i];
		const struct range *range =
			bsearch(&address, run->ranges, run->cnt, sizeof(*range), compare_to_range);

		if (range) {
			*value = range->value;
			return true;
		}
	}
	return false;
}

size_t range_map_cnt(const struct range_map *map)
{
	size_t cnt = 0;

	array_for_each(run, &map->runs)
		cnt += run->cnt;
	return cnt;
}

void range_map_clear(struct range_map *map)
{
	array_for_each(run, &map->runs)
		free(run->ranges);
	array_free(&map->runs);
}
