/* What the harnesses share. One program holds them all; $FUZZ_HARNESS chooses. */
#pragma once

#include <stdio.h>

#include "cdp/socket.h"
#include "core/event.h"
#include "core/process/process.h"
#include "tests/unit/support/seeded.h"
#include "userspace/analysis/analysis.h"
#include "userspace/analysis/timeline/timeline.h"
#include "userspace/recording/format/bytes.h"

struct harness {
	const char *name;
	/* May be NULL. Writes the seeds that are made rather than committed, with fuzz_seed(). */
	void (*prepare)(void);
	/* A NUL follows the `sz` bytes. */
	void (*run)(const char *data, size_t sz);
	/* May be NULL. Copies an input with some of its numbers made extreme, as chance never
	 * would. */
	void (*exaggerate)(struct seeded *random, const uint8_t *data, size_t sz,
			   struct bytes *out);
};

/* For an input whose numbers are in decimal. */
void fuzz_exaggerate_text(struct seeded *random, const uint8_t *data, size_t sz, struct bytes *out);

extern const struct harness cdp_harness, census_harness, decoder_harness, elf_harness,
	function_names_harness, graphql_harness, http_harness, http2_harness, inspector_harness,
	kubernetes_harness, mask_harness, outbound_harness, pending_harness, perf_map_harness,
	pool_harness, recording_harness, report_harness, source_map_harness, spans_harness,
	v8_harness, values_harness, postgres_harness, mysql_harness, redis_harness, mongodb_harness,
	otlp_harness;
extern const struct harness typed_harness;
extern const struct harness arm64_decoder_harness;

/* Stops the fuzzer as a sanitizer would. */
#define fuzz_require(condition) ((condition) ? (void)0 : fuzz_fail(#condition))
void fuzz_fail(const char *condition) __attribute__((noreturn));

void fuzz_seed(const void *data, size_t sz);
/* The full path of a file in this run's own folder. Valid until the next call. */
const char *fuzz_path(const char *name);
void fuzz_write(const char *path, const void *data, size_t sz);
/* A descriptor of a file with these contents. */
int fuzz_file(const void *data, size_t sz);
/* One end of a new pair, which is connected to nothing else. */
struct cdp_socket fuzz_socket(int *peer_fd);
/* Reads a string to its end, so that the sanitizer checks it. Accepts NULL. */
void fuzz_read_text(const char *text);

/* This process, where a parser wants a target. */
extern struct process *fuzz_self;
extern const struct warner fuzz_warner;
extern FILE *fuzz_nowhere;

/* Writes the report in every format. `timeline` may be NULL. */
void fuzz_render(const struct report *report, struct timeline *timeline);
