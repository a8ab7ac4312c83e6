/*
 * Turns events into a stream of records, and back. A stream defines each text, frame and stack
 * before its first use, and counts its times from a start that it does not hold itself.
 */
#pragma once

#include "core/catalog.h"
#include "userspace/recording/format/bytes.h"
#include "userspace/recording/format/schema.h"

struct encoder;

struct encoder *encoder_new(uint64_t start_ns);
void encoder_free(struct encoder *encoder); /* accepts NULL */
/* Appends whole records. The event's frames must outlive the encoder. */
void encoder_put(struct encoder *encoder, const struct stored_event *stored, struct bytes *out);
/* What the definitions so far weigh. A decoder refuses more than DEFINITIONS_MAX_SZ. */
size_t encoder_definitions_sz(const struct encoder *encoder);

struct decoder;

/* Without a catalog, which is quicker, every stack comes empty. */
struct decoder *decoder_new(uint64_t start_ns, struct catalog *catalog);
void decoder_free(struct decoder *decoder); /* accepts NULL */
/* For speed, skips the samples, waits, pauses, readings and requests before that time. */
void decoder_skim(struct decoder *decoder, uint64_t until_ns);
/* Skips every other kind of event. */
void decoder_keep_only(struct decoder *decoder, enum event_kind kind);
/*
 * The next event among these records, valid until the next call. NULL at their end, and with
 * `records->failed` set if they make no sense. Whatever they are, what comes keeps the promises of
 * core/event.h about enums, pointers and texts.
 */
const struct stored_event *decoder_next(struct decoder *decoder, struct cursor *records);
/* The events passed over so far, for a kind or a value that a later version added. */
uint64_t decoder_unknown_cnt(const struct decoder *decoder);
