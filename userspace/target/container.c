/* The container that a process runs in, as far as /proc tells. No runtime is asked. */
#include "userspace/target/process_list.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"
#include "userspace/target/kubernetes.h"

#define ID_DIGITS (CONTAINER_ID_SZ - 1)

/* Docker, containerd, CRI-O and Podman differ in what they put around the id, but not in the id. */
bool container_id_in(const char *cgroups, char out[CONTAINER_ID_SZ])
{
	bool found = false;

	while (*cgroups) {
		size_t sz = strspn(cgroups, "0123456789abcdef");

		if (sz == ID_DIGITS) {
			snprintf(out, CONTAINER_ID_SZ, "%.*s", ID_DIGITS, cgroups);
			found = true;
		}
		cgroups += MAX(sz, 1);
	}
	return found;
}

/* A mount namespace alone is no sign: systemd gives one to many services. */
static const char *isolating_namespace(const struct process *process)
{
	if (process_has_own(process, "ns/pid"))
		return "ns/pid";
	return process_has_own(process, "root") && process_has_own(process, "ns/mnt") ? "ns/mnt"
										      : NULL;
}

/* From a container with the host's pids, the host's own processes have another root too. */
static bool shares_root_with_init(const struct process *process)
{
	struct stat theirs, init;

	return !process_has_own(process, "ns/pid") && process_pid(process) != 1 &&
	       !fstatat(process_proc_fd(process), "root", &theirs, 0) &&
	       !stat("/proc/1/root", &init) && theirs.st_dev == init.st_dev &&
	       theirs.st_ino == init.st_ino;
}

void container_read_hostname(const struct process *process, char out[CONTAINER_HOSTNAME_SZ])
{
	char *text = process_read_file(process, "/etc/hostname", KIB), *name = text;

	if (text) {
		name += text_bom_sz(name);
		name[strcspn(name, "\r\n")] = '\0';
		text_copy_valid(out, CONTAINER_HOSTNAME_SZ, name);
	}
	free(text);
}

void container_identify(const struct process *process, struct container *out)
{
	char *cgroups = file_read_at(process_proc_fd(process), "cgroup", MIB, NULL);
	const char *link = isolating_namespace(process);

	*out = (struct container){ 0 };
	if (!(cgroups && container_id_in(cgroups, out->id)) && link &&
	    !shares_root_with_init(process) &&
	    readlinkat(process_proc_fd(process), link, out->id, sizeof(out->id) - 1) < 0)
		out->id[0] = '\0';
	if (out->id[0] && process_has_own(process, "ns/uts") && process_has_own(process, "root"))
		container_read_hostname(process, out->hostname);
	if (out->id[0] || link)
		pod_find(process, &out->pod, NULL);
	free(cgroups);
}
