/* The records that go to a collector in one request, by the process that they are about. */
#pragma once

#include "userspace/report/otlp/message.h"

struct resource_records {
	byte_list resource;
	ARRAY_OF(byte_list) records;
};

/* All zeroes is an empty one. */
struct otlp_batch {
	ARRAY_OF(struct resource_records) resources;
	size_t record_cnt, sz; /* the memory that it holds */
};

/* Copies the resource, and takes ownership of the record. Both are finished messages. */
void otlp_batch_add(struct otlp_batch *batch, const byte_list *resource, byte_list record);
/* An Export…ServiceRequest, which the caller frees. */
byte_list otlp_batch_request(const struct otlp_batch *batch, enum otlp_signal signal,
			     enum otlp_encoding encoding);
void otlp_batch_release(struct otlp_batch *batch);
