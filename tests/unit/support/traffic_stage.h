/*
 * Plays a script of one loop's records to userspace/requests/, and writes down the events that come
 * out. Times are milliseconds from the start. Stalls and slow calls count from 50 ms.
 */
#pragma once

#include "userspace/requests/traffic.h"

#define GET(path) "GET " path " HTTP/1.1\r\n\r\n"
#define REPLY(status) "HTTP/1.1 " #status " X\r\nContent-Length: 0\r\n\r\n"

/* Descriptors below this are accepted. The others are connected, to 10.0.0.1 on the port `fd`. */
#define FIRST_OUTBOUND_FD 100

/* A site from here on is the application's, on the line of that number. */
#define FIRST_OWN_SITE 1000

void script_begin(const struct protocol_row *protocols);
/* An empty text is the end of the stream. Each read starts a turn. */
void script_read(int ms, int fd, const char *text);
void script_write(int ms, int fd, const char *text);
/* Any other call, or one that `edit` changes before it is played. */
void script_call(int ms, int fd, enum transfer_call call, const char *text,
		 void (*edit)(struct transfer_record *record));
void script_record(int ms, enum record_kind kind, struct record_header *record);
/* The loop runs JavaScript between those times, is sampled meanwhile, and that is a stall. */
void script_stall(int from_ms, int to_ms);
/* A sample stands for that time, and shows this work. */
void script_show(int from_ms, int to_ms, struct work work);
/* What the SDK writes. It must not be earlier than the script so far. */
void script_sdk(int ms, enum ring_kind kind, uint32_t number, const char *name);
/* Ends the watching, and asserts on all that was written down. */
void script_expect(int ms, const char *expected);
