/* One report on all recordings of a service. */
#pragma once

#include "userspace/run/replay/report_builder.h"
#include "userspace/run/service/collection.h"

/* The report's frames belong to `catalog`. */
int service_replay(const struct collection *collection, struct catalog *catalog,
		   const struct replay_options *options, struct replay_result *out, struct diag *d);
