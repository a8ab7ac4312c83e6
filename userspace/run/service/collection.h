/* The recordings in and below a folder, such as an agent's, and the services that they are of. */
#pragma once

#include "userspace/run/folders/folder.h"

struct collected_recording {
	char *path; /* below the collection's folder */
	struct recording_label label; /* it names no service if no shard can be read */
};

struct collected_service {
	const char *name;
	size_t recording_cnt;
};

struct collection {
	char *path;
	int dir_fd;
	ARRAY_OF(struct collected_recording) recordings;
	ARRAY_OF(struct collected_service) services; /* those with most recordings first */
	bool is_partial; /* some folders were too many or too deep to look into */
};

/* Reads a little of each recording. NULL if there is none. */
struct collection *collection_open(const char *path);
void collection_free(struct collection *collection); /* accepts NULL */

/* The service that the user means by `typed`, or for NULL the only one. The error lists them. */
int collection_choose(const struct collection *collection, const char *typed, const char **out,
		      struct diag *d);
/* For one that cannot be read: true unless the name of its folder is another service's. */
bool collected_may_be_of(const struct collected_recording *recording, const char *service);
