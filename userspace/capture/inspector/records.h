/* Turns the probe's records, which are untrusted, into events. */
#pragma once

#include "cdp/peer_clock.h"
#include "core/catalog.h"
#include "core/event.h"
#include "symbols/source_map/source_maps.h"

struct record_reader {
	struct event header; /* names the loop */
	struct peer_clock clock;
	uint64_t from_ns, until_ns; /* what lies outside was seen by no engine, and is dropped */
	struct probe_event probe;
	struct catalog *catalog;
	struct source_maps *source_maps; /* NULL unless the process is known to be local */
	struct event_sink sink;
	const struct warner *warner;
	bool warned;
};

void record_reader_take(struct record_reader *reader, const cJSON *record);
