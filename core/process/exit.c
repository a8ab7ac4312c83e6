/* Finds out how a process that is not our child has ended. */
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "core/event.h"
#include "core/process/process.h"

/* The kernel's struct pidfd_info as first published; older headers lack it. */
struct pidfd_facts {
	uint64_t mask, cgroup_id;
	uint32_t ids[11];
	int32_t wait_status;
};

#define PIDFD_GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define PIDFD_FACT_EXIT (1U << 3)

struct exit_event exit_of_wait_status(int status)
{
	if (WIFEXITED(status))
		return (struct exit_event){ EXIT_REASON_CODE, WEXITSTATUS(status) };
	if (WIFSIGNALED(status))
		return (struct exit_event){ EXIT_REASON_SIGNAL, WTERMSIG(status) };
	return (struct exit_event){ EXIT_REASON_UNKNOWN };
}

struct exit_event process_exit_read(const struct process *process)
{
	struct pidfd_facts facts = { .mask = PIDFD_FACT_EXIT };
	struct task_stat stat;

	/*
	 * A status of 0 may also be one that is hidden from us, or not yet set. It is set by the
	 * time that the memory has gone.
	 */
	if (task_stat_read(process_proc_fd(process), "stat", &stat) && task_is_dying(&stat) &&
	    (stat.wait_status || (!stat.signalled && !stat.has_memory && stat.shows_wait)))
		return exit_of_wait_status(stat.wait_status);
	if (!ioctl(process_exit_fd(process), PIDFD_GET_FACTS, &facts) &&
	    facts.mask & PIDFD_FACT_EXIT)
		return exit_of_wait_status(facts.wait_status);
	return (struct exit_event){ EXIT_REASON_UNKNOWN };
}
