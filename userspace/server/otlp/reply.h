/* What a collector's answer means, by the rules of OTLP/HTTP. Nothing in it is trusted. */
#pragma once

#include "userspace/server/otlp/settings.h"

#define REPLY_MESSAGE_SZ 200

struct otlp_reply {
	uint64_t rejected_cnt; /* of a partial success */
	char message[REPLY_MESSAGE_SZ]; /* valid UTF-8, with no secret; may be empty */
};

bool otlp_status_is_success(int status);
bool otlp_status_is_retryable(int status);

/* A body that cannot be read says nothing. */
struct otlp_reply otlp_reply_read(const struct otlp_endpoint *endpoint, int status,
				  const uint8_t *body, size_t sz);
/* The wait that a Retry-After header asks for, up to `max_ns`; 0 if it cannot be read. */
uint64_t otlp_retry_after_ns(const char *header, uint64_t wall_ns, uint64_t max_ns);
