/*
 * Samples the allocations of the loops that are looked at closely. Outside those times it has no
 * probe in any target, and until the first of them it has not even loaded its program.
 */
#pragma once

#include "userspace/capture/ebpf/program.h"

struct allocation_sampler;

/* `program` must outlive the result. */
struct allocation_sampler *allocation_sampler_new(struct program *program);
void allocation_sampler_free(
	struct allocation_sampler *sampler); /* after its loops; accepts NULL */

void allocation_sampler_add(struct allocation_sampler *sampler, const struct watched_loop *loop,
			    uint32_t kernel_tid);
void allocation_sampler_remove(struct allocation_sampler *sampler, const struct watched_loop *loop);
/* Sends the samples, and places or removes the probes. */
void allocation_sampler_drain(struct allocation_sampler *sampler, bool last);
