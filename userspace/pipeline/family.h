/* Hands a tracker the Node processes that appear under some processes: a cluster, a pm2 tree. */
#pragma once

#include "userspace/capture/tracker.h"

struct family;

/* All arguments but `roots` must outlive the result. */
struct family *family_new(const pid_list *roots, struct tracker *tracker, struct elf_cache *cache,
			  const struct warner *warner);
void family_free(struct family *family); /* accepts NULL */

/* Looks for new ones, unless it has only just done so. */
void family_adopt(struct family *family);
/* Whether a root is still there to start more. */
bool family_lives(const struct family *family);
