/*
 * Takes secrets out of what is read from a target, before it is analysed, stored or shown;
 * docs/reference/security.md has the rules. Masking takes linear time, and what has been masked
 * does not change when it is masked again.
 */
#pragma once

#include "core/event.h"

/* Longer texts are cut. */
#define MASK_TEXT_SZ 4096

enum mask_kind {
	MASK_DATA, /* the path of a request or a file, an address, a span's name, an error */
	MASK_ROUTE, /* likewise, but a secret becomes ROUTE_ID */
	MASK_NAME, /* of a script or a function, or a message with one: a build's hashes stay */
	MASK_COMMAND, /* a command line with spaces between its words, or a process's title */
	MASK_SOURCE, /* a line of JavaScript, which may have been cut at both ends */
	MASK_REGEX,
	MASK_ID, /* of a request: a secret becomes a digest, by which the request can be found */
};

/* A gRPC method is one that the code declares. Other units may be named by a client. */
static inline enum mask_kind mask_kind_of_unit(enum unit_kind unit)
{
	return unit == UNIT_GRPC ? MASK_NAME : MASK_DATA;
}

/* Returns `text` itself, which may be NULL, if it holds no secret; else `room`. */
const char *mask_text(enum mask_kind kind, const char *text, char room[MASK_TEXT_SZ]);
/* As text_copy_valid(). It masks first, since a secret that has been cut is harder to tell. */
void mask_copy(enum mask_kind kind, char *out, size_t out_sz, const char *text);
/* As mask_copy() for a path. It also hides what the route calls a secret, as in "/files/:token". */
void mask_copy_path(char *out, size_t out_sz, const char *path, const char *route);
/* Whether MASK_ID has made this. */
bool mask_is_digest(const char *id);

/* For as many texts as an event or a frame has. */
struct mask_room {
	char texts[8][MASK_TEXT_SZ];
};

/* These point the texts that hold a secret into `room`. The catalog masks an event's frames. */
void mask_event(struct event *event, struct mask_room *room);
void mask_frame(struct frame *frame, struct mask_room *room);

/* For the whole program, from now on. Only a command that reads no live process may call it. */
void mask_turn_off(void);
bool mask_is_off(void);
