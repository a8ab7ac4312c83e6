/* Reads the few header values that the kernel side copies. They may be any bytes. */
#pragma once

#include "userspace/requests/http2/records.h"
#include "userspace/requests/protocols/protocol.h"

/* A gRPC call gets GRPC_METHOD. False if the headers could not be read. */
bool http2_read_request(const struct http2_record *record, struct message_head *out);
/* The status so far, after that block of headers or trailers. An interim response changes nothing.
 */
unsigned int http2_read_status(const struct http2_record *record, unsigned int status);
