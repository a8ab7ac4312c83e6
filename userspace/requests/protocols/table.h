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

/* These rows are tried first, and only on outgoing connections. Keep starts_database() in step. */
#define DATABASES(X)                          \
	X(postgres_protocol, starts_postgres) \
	X(mysql_protocol, starts_mysql)       \
	X(redis_protocol, starts_redis)       \
	X(mongodb_protocol, starts_mongodb)

/*
 * A database is known by what its client writes, at any time in a connection's life. A request for
 * TLS does not count, so the first plaintext after it does.
 */

static inline __u8 byte_of(__u64 word, int index)
{
	return (__u8)(word >> (8 * index));
}

/* One message, which starts with its length. The shortest command has 26 bytes. */
static inline int starts_mongodb(__u64 word, __u64 sz)
{
	return (__u32)word == sz && sz >= 26;
}

/* One packet: a length, a sequence number, and then a common command or the answer to the greeting.
 */
static inline int starts_mysql(__u64 word, __u64 sz)
{
	const __u32 commands =
		1 << 0x03 | 1 << 0x0e | 1 << 0x16 | 1 << 0x17 | 1 << 0x19 | 1U << 0x1f;
	const __u8 protocol_41_flags = 0x82;
	__u8 sequence = byte_of(word, 3), command = byte_of(word, 4);

	if ((word & 0xffffff) + 4 != sz || sz < 5)
		return 0;
	if (!sequence)
		return command < 32 && (commands >> command & 1);
	/* The request for TLS is the first 36 bytes of that answer. */
	return sequence <= 2 && sz > 36 &&
	       (byte_of(word, 5) & protocol_41_flags) == protocol_41_flags;
}

/* The start-up message of version 3, or a Query, Parse or Bind, which more may follow. */
static inline int starts_postgres(__u64 word, __u64 sz)
{
	__u8 type = byte_of(word, 0);
	__u64 length = __builtin_bswap32((__u32)(word >> 8));

	if (!type)
		return __builtin_bswap32((__u32)word) == sz && (__u16)(word >> 32) == 0x0300;
	if ((type != 'Q' && type != 'P' && type != 'B') || length < 5 || length >= sz)
		return 0;
	/* Another protocol's length may be one of those letters. Then text has to follow. */
	if (starts_mysql(word, sz))
		return byte_of(word, 7) >= ' ' && (byte_of(word, 4) != 0x16 || !byte_of(word, 5));
	return byte_of(word, 7) >= ' ' || !starts_mongodb(word, sz);
}

/* An array of strings, as in "*2\r\n$3". */
static inline int starts_redis(__u64 word, __u64 sz)
{
	const __u64 line_end = '\r' | '\n' << 8 | '$' << 16;

	if (byte_of(word, 0) != '*' || sz < sizeof(word))
		return 0;
	for (int i = 1; i <= 4 && (__u8)(byte_of(word, i) - '0') <= 9; i++)
		if ((word >> (8 * (i + 1)) & 0xffffff) == line_end)
			return 1;
	return 0;
}

static inline int starts_database(__u64 word, __u64 sz)
{
	return starts_postgres(word, sz) || starts_mysql(word, sz) || starts_redis(word, sz) ||
	       starts_mongodb(word, sz);
}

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
