#include "core/route.h"

#include <stdio.h>
#include <string.h>

#define HEX_ID_MIN_SZ 8
#define TOKEN_MIN_SZ 16
/* With one of these, a route's segment may stand for none or for several of a path's. */
#define WILDCARD_SIGNS "*?+({"

bool segment_looks_like_id(const char *segment, size_t sz)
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

bool segment_is_parameter(const char *segment)
{
	return *segment == ':' || *segment == '[';
}

void copy_printable(char *out, size_t out_sz, const char *text, size_t sz)
{
	size_t used = 0;

	for (size_t i = 0; i < sz && used + sizeof("%00") <= out_sz; i++) {
		unsigned char byte = (unsigned char)text[i];

		if (byte > ' ' && byte < 0x7f)
			out[used++] = (char)byte;
		else
			used += (size_t)sprintf(out + used, "%%%02X", byte);
	}
	out[used] = '\0';
}

void path_of_target(char *out, size_t out_sz, const char *target)
{
	/* A proxy's request starts with a scheme and a host, and perhaps with a password. */
	if (*target != '/' && *target != '*') {
		const char *authority = strstr(target, "://");

		target = authority ? authority + 3 + strcspn(authority + 3, "/?#") : "";
		target = *target == '/' ? target : "/";
	}
	copy_printable(out, out_sz, target, strcspn(target, "?#;"));
}

void route_guess(char *out, size_t out_sz, const char *path)
{
	size_t used = 0;

	snprintf(out, out_sz, "%s", path);
	while (*path == '/' && used < out_sz) {
		size_t sz = strcspn(++path, "/");
		bool is_id = *path == '*' || (*path != ':' && segment_looks_like_id(path, sz));

		used += (size_t)snprintf(out + used, out_sz - used, "/%.*s",
					 (int)(is_id ? strlen(ROUTE_ID) : sz),
					 is_id ? ROUTE_ID : path);
		path += sz;
	}
}

/* Routers ignore case and a last slash, unless they are told not to. */
bool route_fits(const char *route, const char *path)
{
	for (;;) {
		route += strspn(route, "/");
		path += strspn(path, "/");

		size_t sz = strcspn(route, "/"), path_sz = strcspn(path, "/");
		bool has_parameter = strcspn(route, ":[") < sz;

		if (strcspn(route, WILDCARD_SIGNS) < sz || memmem(route, sz, "[...", 4))
			return true;
		if (!sz || !path_sz)
			return sz == path_sz;
		if (!has_parameter && (sz != path_sz || strncasecmp(route, path, sz) != 0))
			return false;
		route += sz;
		path += path_sz;
	}
}

bool routes_are_alike(const char *a, const char *b)
{
	for (;; a++, b++) {
		size_t a_sz = strcspn(a, "/"), b_sz = strcspn(b, "/");

		if (!(segment_is_parameter(a) && segment_is_parameter(b)) &&
		    (a_sz != b_sz || memcmp(a, b, a_sz) != 0))
			return false;
		a += a_sz;
		b += b_sz;
		if (!*a || !*b)
			return *a == *b;
	}
}
