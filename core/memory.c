#include "core/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void out_of_memory(void)
{
	fputs("loopscope: out of memory; free some, or raise this shell's memory limit\n", stderr);
	_exit(1);
}

static void *checked(void *allocation)
{
	if (!allocation)
		out_of_memory();
	return allocation;
}

void *must_calloc(size_t cnt, size_t sz)
{
	return checked(calloc(MAX(cnt, 1), MAX(sz, 1)));
}

void *must_realloc(void *old, size_t cnt, size_t sz)
{
	return checked(reallocarray(old, MAX(cnt, 1), MAX(sz, 1)));
}

void *must_copy(const void *bytes, size_t sz)
{
	void *copy = checked(malloc(MAX(sz, 1)));

	return sz ? memcpy(copy, bytes, sz) : copy;
}

char *must_strdup(const char *text)
{
	return checked(strdup(text));
}

char *must_format(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	va_end(args);
	return text;
}

void *array_make_room(void *items, size_t cnt, size_t *capacity, size_t item_sz)
{
	if (cnt == *capacity) {
		*capacity = cnt ? cnt * 2 : 8;
		items = must_realloc(items, *capacity, item_sz);
	}
	memset((char *)items + cnt * item_sz, 0, item_sz);
	return items;
}
