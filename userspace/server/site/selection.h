/* Which recordings, and which time of them, a request asks for. */
#pragma once

#include "userspace/server/jobs/job.h"
#include "userspace/server/library/library.h"
#include "userspace/server/listener.h"

struct selection {
	const char *service, *host, *recording; /* NULL: any */
	struct wall_range range;
};

/* Each returns 0 or -EINVAL. The texts belong to the exchange. */
int selection_parse(const struct exchange *exchange, struct selection *out, struct diag *d);
int range_parse(const struct exchange *exchange, const char *from_name, const char *to_name,
		struct wall_range *out, struct diag *d);

/* Checks all but the service, which needs a summary. An unknown time matches any range. */
bool selection_may_have(const struct selection *selection, const struct library_entry *entry);
/* Limits that cut nothing off are left out, so that ranges which mean the same are equal. */
struct excerpt excerpt_of(const struct library_entry *entry, struct wall_range range,
			  const char *service);
