#pragma once

#include <cjson/cJSON.h>

#include "userspace/report/json/writer.h"
#include "userspace/server/selection.h"
#include "userspace/server/summary_cache.h"

/* An object with a recording's name and label. */
cJSON *listing_label(const struct library_entry *entry);
/* What a job wrote, as a value; null for NULL. It changes the text. */
cJSON *listing_embed(char *json);

/* The selected recordings, with the summaries that are ready, as web/served.js describes them. */
void listing_write(FILE *out, const struct library_listing *listing,
		   const struct selection *selection, struct summary_cache *summaries);

typedef ARRAY_OF(const char *) name_list;

/* Each once, in order. Frees the list. */
void listing_put_names(struct json_writer *writer, const char *key, name_list *names);
