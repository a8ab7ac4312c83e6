/* The web interface over a folder of recordings, as docs/guide/serve.md describes it. */
#pragma once

#include "userspace/server/admission.h"

struct site;

/* Forks, so call it before any thread starts. `admission` must outlive the result. */
int site_open(const char *path, const struct listen_address *address,
	      const struct admission *admission, struct site **out, struct diag *d);
const struct listen_address *site_address(const struct site *site);
void site_free(struct site *site); /* accepts NULL */
