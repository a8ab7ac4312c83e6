/* The result of `threads` in words, the same in every format. The caller frees each `char *`. */
#pragma once

#include "userspace/analysis/threads/thread_report.h"
#include "userspace/report/wording/format.h"

extern const char *const load_type_names[LOAD_TYPE_CNT];

/* "v8-helper" */
const char *thread_role_name(enum thread_role role);
/* "disk-sleep" */
const char *thread_state_name(char state);
/* Of one CPU. */
double thread_cpu_percent(const struct thread_report *report, const struct thread_summary *thread);
/* Its JavaScript frames, and the gaps among them. The caller releases the result. */
struct stack thread_js_stack(const struct thread_summary *thread);

/* CPU time, which the kernel counts in ticks: "0" for less than one. */
struct figure thread_wording_time(uint64_t ns);
/* "3 h 20 min ago" */
struct figure thread_wording_start(const struct thread_report *report,
				   const struct thread_summary *thread);
/* "101% CPU over 1.00 s; 11 threads on 2 CPUs" */
char *thread_wording_totals(const struct thread_report *report);
/* What to say where there is no finding. */
char *thread_wording_no_finding(const struct thread_report *report);
/* "main thread 4242" */
char *thread_wording_name(enum thread_role role, pid_t tid);
/* "asleep in read; away from its event loop for 3.20 s or more" */
char *thread_wording_doing(const struct thread_summary *thread);

/* "worker 4250 and 3 more threads, 190% CPU" */
char *load_wording_who(const struct thread_report *report, const struct load_finding *finding);
char *load_wording_explain(const struct thread_report *report, const struct load_finding *finding);
char *load_wording_advise(const struct thread_report *report, const struct load_finding *finding);
