/* Turns the URLs of scripts, maps and sources into paths in the target's root. Callers free all. */
#pragma once

#include "core/process/process.h"

/* NULL if the script's url names no file. */
char *url_script_path(const char *url);
/* NULL if `map_url` names no file. `script_path` may be NULL. */
char *url_map_path(const struct process *process, const char *script_path, const char *map_url);
/* The bytes of a data: URL; NULL if they cannot be decoded. */
char *url_data(const char *url, size_t *sz);
/*
 * What to show for an entry of `sources`: an absolute path where one can be told. NULL for a
 * bundler's own code. `map_path` is the script's for an inline map; both may be NULL.
 */
char *url_source(const struct process *process, const char *script_path, const char *map_path,
		 const char *source);

bool url_is_data(const char *url);
/* For a data: URL, of which the start will do. */
bool url_is_base64(const char *url);
