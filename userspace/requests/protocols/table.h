/*
 * How each protocol is recognised by a connection's first bytes. BPF programs include this file
 * too. docs/internals/adding-a-protocol.md says how to add a row.
 */
#pragma once

#include <linux/types.h>

/*
 * A row is the name of a struct protocol, and the test of the first eight bytes. They come as a
 * little-endian word, with the size of the whole read or write. The first row that matches wins.
 * HTTP/1 stays last: it accepts the most, and is assumed until another row matches.
 */
#define PROTOCOLS(X) X(http1_protocol, starts_http1)

/* A method, or "HTTP", as far as there are bytes. */
static inline int starts_http1(__u64 word, __u64 sz)
{
	for (__u64 i = 0; i < 3 && i < sz; i++)
		if ((__u8)((word >> (8 * i)) - 'A') > 'Z' - 'A')
			return 0;
	return 1;
}

/* The first frame of an HTTP/2 server: a length below 256, type 4, no flags and stream 0. */
static inline int starts_http2_settings(__u64 first_word)
{
	return (first_word & ~0xff0000ULL) == 0x04000000;
}
