/* What this kernel offers, and what it lets loopscope do. No probe has any effect on a target. */
#pragma once

#include <linux/perf_event.h>

#include "core/facts/checkup.h"
#include "core/process/process.h"

/* Each opens a perf event on our own thread, and never enables it. Returns errno, or 0. */
int rights_try_perf_event(struct perf_event_attr event);
int rights_try_sampling(void);
/* Fills in everything but the result of loading BPF. */
void rights_probe_host(struct host_facts *out);
/* Fills in the ids and rights, but nothing that needs the target's binary. */
void rights_probe_target(const struct process *process, struct target_facts *out);
/*
 * What to do about a refusal of this call, by what loopscope really lacks. GUARDED_CALL_CNT stands
 * for a file in another process's /proc.
 */
struct diag rights_advice(enum guarded_call call);
/* Explains why the kernel refuses to let a process's memory be read. Returns -EPERM. */
int rights_word_unreadable(pid_t pid, struct diag *d);
