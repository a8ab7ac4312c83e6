/* Reads JSON reports back: ours, and node-loop-detective's, whose fields are a part of ours. */
#pragma once

#include "core/diag.h"
#include "userspace/analysis/compare/digest.h"
#include "userspace/analysis/timeline/timeline.h"

#define JSON_DIGEST_MAX_SZ (64 * MIB)

/*
 * `text` is one document, or the many that --watch prints, and has a NUL after its `sz` bytes.
 * `label` names it in messages. The caller releases `out`, also after a failure.
 */
int json_digest_read(const char *text, size_t sz, const char *label, struct digest *out,
		     struct diag *d);
/* By way of its JSON, so that a run and its saved report cannot differ. */
int json_digest_of_report(const struct report *report, const char *label, struct digest *out,
			  struct diag *d);
/* The digest of a run that is at hand. Settles the timeline for a page. */
int digest_of_run(const struct report *report, struct timeline *timeline, const char *label,
		  struct digest *out, struct diag *d);
