/*
 * A segment is an id by its looks, or because its place has had too many different ones, as a user
 * name's has. Analysis later joins the routes that were named before that showed.
 */
#include "userspace/capture/requests/routes.h"

#include <ctype.h>
#include <stdio.h>

#include "core/route.h"

#define PREFIXES_MAX 20000
#define TALLIES_MAX 256
#define HEX_ID_MIN_SZ 8
#define TOKEN_MIN_SZ 16

/* The start of a route, up to the end of a segment. */
struct prefix {
	UT_hash_handle hh;
	unsigned int child_cnt;
	char text[];
};

struct tally {
	UT_hash_handle hh;
	struct route_event sums;
	struct histogram lengths;
	char key[]; /* the method and the route, each with its NUL */
};

struct routes {
	struct prefix *prefixes;
	unsigned int top_cnt;
	struct tally *tallies;
};

struct routes *routes_new(void)
{
	return must_calloc(1, sizeof(struct routes));
}

void routes_free(struct routes *routes)
{
	hash_free_all(routes->prefixes, free);
	hash_free_all(routes->tallies, free);
	free(routes);
}

static bool looks_like_id(const char *segment, size_t sz)
{
	size_t digit_cnt = 0, hex_cnt = 0, letter_cnt = 0;

	for (size_t i = 0; i < sz; i++) {
		unsigned char byte = (unsigned char)segment[i];

		digit_cnt += !!isdigit(byte);
		hex_cnt += isxdigit(byte) || byte == '-';
		letter_cnt += !!isalpha(byte);
	}
	if (memmem(segment, sz, "%40", 3) || (sz && memchr(segment + 1, '@', sz - 1)))
		return true;
	return digit_cnt && (!letter_cnt || (hex_cnt == sz && sz >= HEX_ID_MIN_SZ) ||
			     digit_cnt >= 5 || (sz >= TOKEN_MIN_SZ && digit_cnt >= 3));
}

/* NULL if it is new, and there is no room for it beside `*sibling_cnt` others. */
static struct prefix *prefix_for(struct routes *routes, const char *text, size_t sz,
				 unsigned int *sibling_cnt)
{
	struct prefix *prefix;

	HASH_FIND(hh, routes->prefixes, text, sz, prefix);
	if (prefix || *sibling_cnt >= ROUTE_SIBLINGS_MAX ||
	    HASH_COUNT(routes->prefixes) >= PREFIXES_MAX)
		return prefix;
	prefix = must_calloc(1, sizeof(*prefix) + sz);
	memcpy(prefix->text, text, sz);
	HASH_ADD_KEYPTR(hh, routes->prefixes, prefix->text, sz, prefix);
	++*sibling_cnt;
	return prefix;
}

void routes_name(struct routes *routes, const char *path, bool exists, char out[ROUTE_SZ])
{
	unsigned int *sibling_cnt = &routes->top_cnt, no_room = ROUTE_SIBLINGS_MAX;
	size_t used = 0;

	snprintf(out, ROUTE_SZ, "%s", path);
	while (*path == '/') {
		size_t sz = 1 + strcspn(path + 1, "/");
		struct prefix *prefix = NULL;

		if (used + sz + sizeof(ROUTE_ID) >= ROUTE_SZ)
			break;
		memcpy(out + used, path, sz);
		if (!looks_like_id(path + 1, sz - 1)) {
			prefix =
				prefix_for(routes, out, used + sz, exists ? sibling_cnt : &no_room);
			if (!prefix && *sibling_cnt < ROUTE_SIBLINGS_MAX && !exists) {
				snprintf(out, ROUTE_SZ, ROUTE_NOT_FOUND);
				return;
			}
		}
		path += sz;
		if (!prefix) {
			sz = (size_t)sprintf(out + used, "/" ROUTE_ID);
			prefix = prefix_for(routes, out, used + sz, &(unsigned int){ 0 });
		}
		used += sz;
		out[used] = '\0';
		sibling_cnt = prefix ? &prefix->child_cnt : &no_room;
	}
}

static struct tally *tally_for(struct routes *routes, const char *method, const char *route,
			       bool always)
{
	char key[HTTP_METHOD_SZ + ROUTE_SZ];
	char *route_at = stpcpy(key, method) + 1;
	size_t sz = (size_t)(stpcpy(route_at, route) + 1 - key);
	struct tally *tally;

	HASH_FIND(hh, routes->tallies, key, sz, tally);
	if (tally || (!always && HASH_COUNT(routes->tallies) >= TALLIES_MAX))
		return tally;
	tally = must_calloc(1, sizeof(*tally) + sz);
	memcpy(tally->key, key, sz);
	tally->sums.method = *method ? tally->key : NULL;
	tally->sums.route = tally->key + (route_at - key);
	tally->sums.lengths = &tally->lengths;
	HASH_ADD_KEYPTR(hh, routes->tallies, tally->key, sz, tally);
	return tally;
}

void routes_count(struct routes *routes, const char *method, const char *route,
		  uint64_t duration_ns, bool failed)
{
	struct tally *tally = tally_for(routes, method, route, false)
				      ?: tally_for(routes, "", ROUTE_OTHERS, true);

	tally->sums.cnt++;
	tally->sums.failed_cnt += failed;
	tally->sums.total_ns += duration_ns;
	tally->sums.longest_ns = MAX(tally->sums.longest_ns, duration_ns);
	histogram_add(&tally->lengths, duration_ns, 1);
}

void routes_send(struct routes *routes, const struct watched_loop *loop, uint64_t time_ns)
{
	struct event event = loop_event_at(loop, EVENT_ROUTE, time_ns);

	for (const struct tally *tally = routes->tallies; tally; tally = tally->hh.next) {
		event.route = tally->sums;
		loop_send(loop, &event);
	}
	hash_free_all(routes->tallies, free);
}
