/* A made-up service with a worker, heard by an analysis and a recorder as a live run would be. */
#pragma once

#include "userspace/analysis/report.h"
#include "userspace/recording/record.h"

#define SYNTHETIC_PID 4242
#define SYNTHETIC_WORKER 4250
#define SYNTHETIC_START_NS UINT64_C(1000000000000)
/* 2026-12-25T03:00:00Z */
#define SYNTHETIC_WALL_NS UINT64_C(1798167600000000000)

/*
 * The main loop stalls for 300 ms from second 4.85 on, every 5 s, in JSON.parse and in a read by
 * turns. The worker lives from second 8 to second 20. The report is that of the live analysis,
 * and its frames last as long as the program.
 */
struct report *synthetic_run(const struct record_options *options, unsigned int seconds);
/* The same, but between its stalls collections come at random, each followed by reads. */
struct report *synthetic_resonant_run(const struct record_options *options, unsigned int seconds);
