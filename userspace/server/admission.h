/* Who may ask: under which names the server answers, and for which token. */
#pragma once

#include "core/memory.h"
#include "userspace/server/listener.h"

#define TOKEN_SZ 257

struct admission {
	bool loopback_only;
	ARRAY_OF(const char *) host_names; /* beside localhost and IP addresses */
	char token[TOKEN_SZ];
};

int admission_read_token(struct admission *admission, const char *path, struct diag *d);
int admission_make_token(struct admission *admission, struct diag *d);

/* Each returns STATUS_OK, or the status of a refusal that it has worded. */
int admission_check_host(const struct admission *admission, struct exchange *exchange);
/* For all that tells of recordings. */
int admission_check_reader(const struct admission *admission, struct exchange *exchange);
