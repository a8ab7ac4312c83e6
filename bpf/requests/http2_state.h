/* What the probes on nghttp2 keep for each loop. */
#pragma once

#include "userspace/requests/http2/records.h"

struct http2_state {
	__u32 streams_at; /* in an Http2Session; 0 until it has been found */
	__u32 headers_at; /* in an Http2Stream; likewise */
	__u64 read_ns; /* of the read that `parsed_sz` counts in */
	__u32 parsed_sz;
	struct http2_record record;
};
