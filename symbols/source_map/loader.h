/* Parses a large map on a thread of its own, so that capture goes on meanwhile. */
#pragma once

#include "symbols/source_map/document.h"

struct map_loader;

/* `input` must outlive it. NULL if no thread can be had. */
struct map_loader *map_loader_start(struct map_input *input);
/*
 * Gives -EINPROGRESS, or else frees the loader and gives what map_document_parse() did. With
 * `waits`, it blocks until at most ten seconds after the start.
 */
int map_loader_finish(struct map_loader *loader, bool waits, struct map_document **out);
/* Frees it. Accepts NULL. */
void map_loader_cancel(struct map_loader *loader);
