/*
 * No registry has a libstdc++ for musl. With this library beside it, Debian's serves a musl build
 * of Node: these are what it wants of glibc, and one function of a later libstdc++.
 */
#include <stdlib.h>
#include <string.h>

#define AS(name) __asm__(name)

char is_single_threaded AS("__libc_single_threaded");
unsigned int cpu_model[4] AS("__cpu_model");

int succeed(void) AS("__cxa_thread_atexit_impl");
int learn_cpu(void) AS("__cpu_indicator_init");
void replace(void *string, char *at, size_t old_sz, const char *from, size_t new_sz, size_t tail_sz)
	AS("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE15_M_replace_coldEPcmPKcmm");

/* Node needs these only for C++ exceptions, std::random_device and std::put_time. */
void unused(void) AS("_dl_find_object");
void unused_random(void) AS("arc4random") __attribute__((alias("_dl_find_object")));
void unused_time(void) AS("__strftime_l") __attribute__((alias("_dl_find_object")));

void unused(void)
{
	abort();
}

int succeed(void)
{
	return 0;
}

int learn_cpu(void)
{
	return 0;
}

/* Replaces a part of a string by another part of the same. */
void replace(void *string, char *at, size_t old_sz, const char *from, size_t new_sz, size_t tail_sz)
{
	char *copy = malloc(new_sz + 1);

	(void)string;
	if (!copy)
		abort();
	memcpy(copy, from, new_sz);
	memmove(at + new_sz, at + old_sz, tail_sz);
	memcpy(at, copy, new_sz);
	free(copy);
}
