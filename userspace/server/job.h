/* What is asked of recordings. A job is plain bytes, since another process carries it out. */
#pragma once

#include <stdio.h>

#include "userspace/server/folder.h"
#include "userspace/server/library/recording_label.h"
#include "userspace/server/listener.h"

#define JOB_TRACE_ID_SZ 256

/* In milliseconds since 1970; 0 is no limit. */
struct wall_range {
	uint64_t from_ms, to_ms;
};

struct excerpt {
	char path[FOLDER_PATH_SZ];
	struct wall_range range;
	char service[LABEL_TEXT_SZ]; /* empty: all */
};

enum job_kind {
	JOB_SUMMARY,
	JOB_REPORT,
	JOB_COMPARISON,
	JOB_TRACE,
};

struct job {
	enum job_kind kind;
	struct excerpt subject, baseline;
	char trace_id[JOB_TRACE_ID_SZ];
};

/* Writes JSON and returns STATUS_OK, or writes one line on why not and returns another status. */
int job_carry_out(int root_fd, const struct job *job, FILE *out);
