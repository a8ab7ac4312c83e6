/* Reports built by hand, for the tests of the renderers. Each call reuses one static report. */
#pragma once

#include "userspace/report/render.h"

/* One loop and its figures, with no finding and no advisory. */
struct report *sample_healthy_report(void);
/* A web service with four findings, a wake delay and an advisory. */
struct report *sample_blocked_report(void);
/* The same service as 25 processes of two loops each, all of which stall. */
struct report *sample_cluster_report(void);

/* Collects what a renderer writes. */
struct capture {
	FILE *out;
	char *text;
	size_t sz;
};

FILE *capture_begin(struct capture *capture);
/* The caller frees the text. */
char *capture_end(struct capture *capture);
