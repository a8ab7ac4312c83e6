/* The web interface over a folder of recordings, as docs/guide/serve.md describes it. */
#pragma once

#include "core/memory.h"
#include "userspace/server/listener.h"

#define TOKEN_SZ 257

/* Access control: the host names that the server answers to, and the token that it requires. */
struct admission {
	bool loopback_only;
	ARRAY_OF(const char *) host_names; /* beside localhost and IP addresses */
	char token[TOKEN_SZ];
};

int admission_read_token(struct admission *admission, const char *path, struct diag *d);
int admission_make_token(struct admission *admission, struct diag *d);

/* Each returns STATUS_OK, or writes why it refuses and returns that status. */
int admission_check_host(const struct admission *admission, struct exchange *exchange);
/* For every route that gives data of recordings. */
int admission_check_reader(const struct admission *admission, struct exchange *exchange);

struct web_site;

/* Forks, so call it before any thread starts. `admission` must outlive the result. */
int site_open(const char *path, const struct listen_address *address,
	      const struct admission *admission, struct web_site **out, struct diag *d);
const struct listen_address *site_address(const struct web_site *site);
void site_free(struct web_site *site); /* accepts NULL */
