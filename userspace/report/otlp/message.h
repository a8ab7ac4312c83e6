/* An OTLP message that is being written, in either of the encodings of OTLP/HTTP. */
#pragma once

#include <cjson/cJSON.h>

#include "userspace/report/protobuf.h"

enum otlp_signal {
	OTLP_TRACES,
	OTLP_LOGS,
	OTLP_SIGNAL_CNT
};

enum otlp_encoding {
	OTLP_PROTOBUF,
	OTLP_JSON
};

/* A field of opentelemetry-proto: its number, and its name in JSON. */
struct otlp_field {
	uint32_t number;
	const char *name;
	bool is_repeated;
};

#define OTLP_FIELD(number, name) ((struct otlp_field){ number, name, false })
#define OTLP_LIST(number, name) ((struct otlp_field){ number, name, true })

struct otlp_message {
	enum otlp_encoding encoding;
	struct otlp_field attributes; /* where this kind of message has them */
	byte_list bytes;
	cJSON *json;
};

struct trace_id {
	uint64_t high, low;
};

struct otlp_message otlp_message_new(enum otlp_encoding encoding);
/* For a message that has attributes, in the field with that number. */
struct otlp_message otlp_message_with_attributes(enum otlp_encoding encoding, uint32_t number);
/* Ends the message. The caller frees its bytes; in JSON a NUL follows them. */
byte_list otlp_message_finish(struct otlp_message *message);

void otlp_put_text(struct otlp_message *message, struct otlp_field field, const char *text);
void otlp_put_enum(struct otlp_message *message, struct otlp_field field, uint32_t value);
void otlp_put_flags(struct otlp_message *message, struct otlp_field field, uint32_t flags);
void otlp_put_time(struct otlp_message *message, struct otlp_field field, uint64_t wall_ns);
void otlp_put_trace_id(struct otlp_message *message, struct otlp_field field, struct trace_id id);
void otlp_put_span_id(struct otlp_message *message, struct otlp_field field, uint64_t id);
/* Ends `inner`. */
void otlp_put_message(struct otlp_message *message, struct otlp_field field,
		      struct otlp_message *inner);
/* Copies what otlp_message_finish() gave, in the same encoding. */
void otlp_put_finished(struct otlp_message *message, struct otlp_field field,
		       const byte_list *inner);
/* An AnyValue that is a string. */
void otlp_put_text_value(struct otlp_message *message, struct otlp_field field, const char *text);

/* Attributes. A text that is NULL or empty is left out. */
void otlp_add_text(struct otlp_message *message, const char *key, const char *text);
/* Frees `text`. */
void otlp_add_own_text(struct otlp_message *message, const char *key, char *text);
void otlp_add_count(struct otlp_message *message, const char *key, uint64_t cnt);
void otlp_add_ms(struct otlp_message *message, const char *key, uint64_t ns);
/* Left out unless it is true. */
void otlp_add_flag(struct otlp_message *message, const char *key, bool is_true);
