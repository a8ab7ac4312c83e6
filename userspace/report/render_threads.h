/* The renderers of `threads` and `dump`. Each writes to a stream, which the caller checks. */
#pragma once

#include "userspace/analysis/threads/thread_report.h"
#include "userspace/report/render.h"

void text_threads(FILE *out, const struct text_style *style, const struct thread_report *report);
void json_threads(FILE *out, const struct thread_report *report);
void html_threads(FILE *out, const struct thread_report *report);

/* Only the JavaScript frames, and no figures. */
void text_dump(FILE *out, const struct text_style *style, const struct thread_report *report);
void json_dump(FILE *out, const struct thread_report *report);
