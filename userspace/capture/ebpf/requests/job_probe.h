/*
 * The probe by which the jobs of a database's reply are seen (bpf/requests/database.bpf.h). Every
 * other callback that resolves a promise hits it too, so it stays only while it is cheap or needed.
 */
#pragma once

#include "userspace/capture/ebpf/probes.h"

struct job_probe {
	struct program *program;
	const struct node_process *node;
	uint64_t function; /* 0: it cannot be probed */
	struct hook hook;
	uint64_t window_ns, futile_cnt; /* hits since that time that followed no reply */
	uint64_t wanted_ns, paused_until_ns;
};

/* Its first three members must be set. */
void job_probe_start(struct job_probe *probe);
void job_probe_stop(struct job_probe *probe);
/* For each loop, after each drain. `wanted_ns` is as traffic_jobs_wanted_ns(). */
void job_probe_weigh(struct job_probe *probe, uint64_t futile_cnt, uint64_t wanted_ns);
