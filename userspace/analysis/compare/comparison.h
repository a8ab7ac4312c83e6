/* What changed between two runs. Every figure is per unit of time, so their lengths may differ. */
#pragma once

#include "userspace/analysis/compare/digest.h"

enum metric_unit {
	UNIT_PER_MINUTE,
	UNIT_PERCENT,
	UNIT_MS,
	UNIT_BYTES_PER_S,
};

struct metric_kind {
	const char *key, *title;
	enum metric_unit unit;
	double least_change; /* less is noise */
	bool follows_load; /* more traffic alone raises it, so it has no say in the outcome */
};

extern const struct metric_kind metric_kinds[METRIC_CNT];

enum change {
	CHANGE_UNKNOWN,
	CHANGE_NONE,
	CHANGE_BETTER,
	CHANGE_WORSE,
	CHANGE_MIXED, /* of the outcome only */
	CHANGE_NEW,
	CHANGE_GONE,
	CHANGE_CNT,
};

/* A side is NULL where its run does not list the function. */
struct function_change {
	const struct digest_function *before, *after;
	double before_percent, after_percent; /* of the run's length */
	enum change change;
};

struct pattern_change {
	const struct digest_pattern *pattern;
	enum change change; /* new, gone, none or unknown */
};

/* A side is NULL where its run had no such request. */
struct route_change {
	const struct digest_route *before, *after;
	enum change change; /* of its failures, or else of its P95 */
	bool fails_more;
};

/* Borrows from the two digests. */
struct comparison {
	const struct digest *before, *after;
	enum change outcome;
	enum change metrics[METRIC_CNT];
	/* The runs' metrics, but NAN where a higher threshold hid what the other run counts. */
	double before_figures[METRIC_CNT], after_figures[METRIC_CNT];
	ARRAY_OF(struct function_change) functions; /* the largest change first */
	ARRAY_OF(struct pattern_change) patterns; /* those of `after` first, in their order */
	ARRAY_OF(struct route_change) routes; /* regressed, improved, and then the others */
	ARRAY_OF(const char *) caveats;
	const char *doubt; /* the caveat for which no gain counts; NULL if there is none */
};

struct comparison comparison_make(const struct digest *before, const struct digest *after);
void comparison_release(struct comparison *comparison);
