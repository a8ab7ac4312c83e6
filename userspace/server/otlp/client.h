/* Posts to one collector, over a connection that it keeps. It blocks, so it needs a thread. */
#pragma once

#include "userspace/server/otlp/reply.h"

#define RETRY_AFTER_MAX_NS (300 * NS_PER_S)

struct otlp_client;

enum post_outcome {
	POST_ACCEPTED, /* but for `reply.rejected_cnt` */
	POST_REFUSED, /* for good */
	POST_FAILED, /* for now */
};

struct post_result {
	enum post_outcome outcome;
	struct otlp_reply reply;
	uint64_t retry_after_ns; /* 0: the collector did not say */
	struct diag problem; /* its cause and remedy; empty if it was accepted */
};

/* Checks the endpoint's files, but does not connect. The endpoint must outlive the result. */
int otlp_client_new(const struct otlp_endpoint *endpoint, struct otlp_client **out, struct diag *d);
void otlp_client_free(struct otlp_client *client);

/* Takes the endpoint's timeout at most, and what the resolver takes to look up its name. */
struct post_result otlp_client_post(struct otlp_client *client, const byte_list *body);
