/* The patterns that rows of advice are written in; row.h describes them. NULL text fits none. */
#pragma once

#include "core/frame.h"

/* Agents that wrap other packages' functions, and Node's. */
#define APM_AGENTS(ending)                                                                     \
	"dd-trace" ending ",@datadog/*,newrelic" ending ",@newrelic/*,elastic-apm-node" ending \
	",@opentelemetry/*,@sentry/*,@instana/*,applicationinsights" ending                    \
	",@appsignal/*,@google-cloud/trace-agent" ending ",aws-xray-sdk*"

/* Names joined by `,`, in which `*` is any text. */
bool pattern_fits_name(const char *pattern, const char *name);
bool pattern_fits_frame(const char *pattern, const struct frame *frame);
/* A POSIX extended regular expression, which must live as long as the program. */
bool pattern_fits_text(const char *pattern, const char *text);
