/* Names of generated code from /tmp/perf-PID.map, which Node writes under --perf-basic-prof. */
#pragma once

#include "core/process/process.h"
#include "symbols/js_site.h"

/* A map past either limit is refused. */
#define PERF_MAP_MAX_SZ (128 * MIB)
#define PERF_MAP_RANGES_MAX 500000

struct perf_map;

/* Whether any file is at the map's path. perf_map_refresh() warns if it is unusable. */
bool perf_map_exists(const struct process *process);

/* The file need not exist yet. `process` and `warner` must outlive the result. */
struct perf_map *perf_map_new(const struct process *process, const struct warner *warner);
void perf_map_free(struct perf_map *map); /* accepts NULL */

/*
 * Reads what has been appended since the last call. A file that is stale, too large, malformed or
 * owned by another user gets one warning. Returns whether there is a usable map.
 */
bool perf_map_refresh(struct perf_map *map);
/* The last entry that covers `pc`. A perf map knows where functions start, so `at` stays 0. */
bool perf_map_find(struct perf_map *map, uint64_t pc, struct js_site *out);

/* Gives the name, or NULL if the line is malformed. `line` ends at a NUL, without its newline. */
char *perf_map_line_split(char *line, uint64_t *start, uint64_t *sz);
/* Cuts `name` into pieces, which `out` borrows. */
void perf_map_line_describe(char *name, struct js_site *out);
