/* Numbers as people read them. A result's `text` lasts to the end of the enclosing expression. */
#pragma once

#include "userspace/analysis/report.h"

struct figure {
	char text[64];
};

struct figure format_figure(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* "420 µs", "4.2 ms", "312 ms", "4.31 s", "3 min 20 s" */
struct figure format_duration(uint64_t ns);
/* The same, for a figure that was read from a saved report. */
struct figure format_ms(double ms);
/* "512 B", "1.5 KiB", "120 MiB" */
struct figure format_bytes(uint64_t bytes);
/* "0%", "<0.1%", "4.2%", "52%" */
struct figure format_percent(double percent);
/* "1,234,567" */
struct figure format_count(uint64_t cnt);
/* "1 stall", "1,200 stalls" */
struct figure format_counted(uint64_t cnt, const char *noun);
/* "4242", or "4242#2" for the second process of a report that had this pid */
struct figure format_pid(pid_t pid);
/* "SIGABRT" */
struct figure format_signal(uint32_t signal);
/* "UNAVAILABLE"; the number, for a code that has no name */
struct figure format_grpc_status(uint32_t code);
/* "503", "14 UNAVAILABLE" */
struct figure format_status(uint32_t status);
/* "16:00:01.502", in the local zone */
struct figure format_time_of_day(uint64_t wall_ns);
/* "2026-12-25T16:00:01.502Z" */
struct figure format_iso_time(uint64_t wall_ns);

/* Adds to the end of `*text`, which may be NULL, and returns the result. The caller frees it. */
char *format_append(char **text, const char *format, ...)
	__attribute__((format(printf, 2, 3), returns_nonnull));
/* Takes ownership of both texts. Without a `second`, returns `first`. */
char *format_join(char *first, const char *separator, char *second);
