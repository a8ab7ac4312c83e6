/*
 * The kubelet puts a pod's uid in the name of its cgroup, and in the paths of the files that it
 * mounts into each container. One of those paths also has the container's name. The node's
 * /var/log/pods has a folder NAMESPACE_NAME_UID for each pod, which no pod can forge. From inside
 * a pod that folder is out of sight, and the container's own files have to do.
 *
 * A pod's owner is recorded only in the API server, but each controller names its pods by a rule.
 */
#include "userspace/target/kubernetes.h"

#include <dirent.h>
#include <stdio.h>

#include "core/file.h"
#include "core/process/files.h"
#include "userspace/target/process_list.h"

#define MOUNT_TABLE_MAX_SZ (16 * MIB)
#define SMALL_FILE_MAX_SZ (64 * KIB)

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz-." DIGITS
/* A static pod has a hash for its uid. */
#define STATIC_UID_DIGITS 32

/* The API server cuts a prefix to this length, and adds five of these letters. */
#define PREFIX_MAX_SZ 58
#define RANDOM_SZ 5
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
/* A ReplicaSet's hash is a 32-bit number in decimal, with these letters for digits. */
#define HASH_LETTERS "456789bcdf"
#define HASH_MIN_SZ 6
#define NUMBER_MAX_SZ 10
/* A CronJob numbers its Jobs by the minutes since 1970, or before version 1.21 by the seconds. */
#define MINUTES_SZ 8

/* Copies a name that Kubernetes could have given, and nothing else. */
static bool take_name(char *out, size_t out_sz, const char *text, size_t sz)
{
	if (!sz || sz >= out_sz || strspn(text, NAME_LETTERS) < sz)
		return false;
	snprintf(out, out_sz, "%.*s", (int)sz, text);
	return true;
}

/* Returns its length, or 0 if the text starts with none. systemd's slices have "_" for "-". */
static size_t read_uid(const char *text, char out[POD_UID_SZ])
{
	static const size_t group_szs[] = { 8, 4, 4, 4, 12 };
	size_t sz = strspn(text, HEX_DIGITS) == STATIC_UID_DIGITS ? STATIC_UID_DIGITS : 0;

	for (size_t i = 0; sz != STATIC_UID_DIGITS && i < ARRAY_SIZE(group_szs); i++) {
		if (i && text[sz] != '-' && text[sz] != '_')
			return 0;
		sz += i > 0;
		if (strspn(text + sz, HEX_DIGITS) != group_szs[i])
			return 0;
		sz += group_szs[i];
	}
	snprintf(out, POD_UID_SZ, "%.*s", (int)sz, text);
	for (char *at = out; (at = strchr(at, '_'));)
		*at = '-';
	return sz;
}

/* The innermost: a node may itself be a pod. A cgroup namespace may hide the word "kubepods". */
void pod_uid_in_cgroups(const char *cgroups, char uid[POD_UID_SZ])
{
	for (const char *at = cgroups; (at = strstr(at, "pod")); at++)
		if (at > cgroups && (at[-1] == '/' || at[-1] == '-'))
			read_uid(at + strlen("pod"), uid);
}

/* The sources are …/UID/etc-hosts, and …/UID/containers/NAME/ID for the termination message. */
static void read_mount_source(const char *source, char uid[POD_UID_SZ], struct pod *out)
{
	for (const char *at = source; (at = strchr(at, '/'));) {
		char found[POD_UID_SZ];
		size_t sz = read_uid(++at, found);

		if (!sz || (uid[0] && !text_equals(uid, found)))
			continue;
		if (text_starts_with(at + sz, "/containers/")) {
			const char *name = at + sz + strlen("/containers/"),
				   *id = strchr(name, '/');

			if (!id || !id[1] || id[1 + strspn(id + 1, HEX_DIGITS)] ||
			    !take_name(out->container, sizeof(out->container), name,
				       (size_t)(id - name)))
				continue;
		} else if (!text_equals(at + sz, "/etc-hosts")) {
			continue;
		}
		snprintf(uid, POD_UID_SZ, "%s", found);
	}
}

/* Lines read "id parent device source mount-point …". */
void pod_read_mounts(char *mounts, char uid[POD_UID_SZ], struct pod *out)
{
	for (char *line; !out->container[0] && (line = strsep(&mounts, "\n"));) {
		const char *source = NULL;

		for (int field = 0; field < 4; field++)
			source = strsep(&line, " ");
		if (source)
			read_mount_source(source, uid, out);
	}
}

bool pod_read_log_folder(const char *folder, const char *uid, struct pod *out)
{
	const char *first = strchr(folder, '_'), *last = strrchr(folder, '_');
	struct pod pod = *out;

	if (first == last || !text_equals(last + 1, uid) ||
	    !take_name(pod.namespace, sizeof(pod.namespace), folder, (size_t)(first - folder)) ||
	    !take_name(pod.name, sizeof(pod.name), first + 1, (size_t)(last - first - 1)))
		return false;
	*out = pod;
	return true;
}

/* The cluster's domains are NAMESPACE.svc.DOMAIN and then svc.DOMAIN. */
void pod_read_resolver(const char *text, struct pod *out)
{
	const char *domains = file_field(text, "search");
	size_t sz = domains ? strcspn(domains, ". \n") : 0;

	if (sz && text_starts_with(domains + sz, ".svc."))
		take_name(out->namespace, sizeof(out->namespace), domains, sz);
}

/* Cuts off the last dash and what follows, if that is so many of these letters. */
static bool cut_suffix(char *name, const char *letters, size_t min_sz, size_t max_sz)
{
	char *dash = strrchr(name, '-');
	size_t sz = dash ? strlen(dash + 1) : 0;

	if (!dash || dash == name || sz < min_sz || sz > max_sz || strspn(dash + 1, letters) != sz)
		return false;
	*dash = '\0';
	return true;
}

/* A StatefulSet's pod has only a number. So has the host name of an indexed Job's. */
static bool cut_number(char *name)
{
	return cut_suffix(name, DIGITS, 1, NUMBER_MAX_SZ);
}

static bool cut_schedule(char *name)
{
	return cut_suffix(name, DIGITS, MINUTES_SZ, NUMBER_MAX_SZ);
}

void workload_of_pod(const char *name, const char *hostname, char out[POD_NAME_SZ])
{
	snprintf(out, POD_NAME_SZ, "%s", name);
	if (cut_suffix(out, RANDOM_LETTERS, RANDOM_SZ, RANDOM_SZ)) {
		bool is_indexed = text_equals(out, hostname) && cut_number(out);

		if (is_indexed || !cut_suffix(out, HASH_LETTERS, HASH_MIN_SZ, NUMBER_MAX_SZ))
			cut_schedule(out);
	} else if (strlen(out) == PREFIX_MAX_SZ + RANDOM_SZ &&
		   strspn(out + PREFIX_MAX_SZ, RANDOM_LETTERS) == RANDOM_SZ) {
		/* The prefix was cut, perhaps within the hash or the time. */
		out[PREFIX_MAX_SZ] = '\0';
		if (!cut_suffix(out, HASH_LETTERS, 1, NUMBER_MAX_SZ))
			cut_number(out);
	} else {
		cut_number(out);
	}
}

static bool search_log_folders(const char *path, const char *uid, struct pod *out)
{
	DIR *folders = opendir(path);
	bool found = false;

	for (const struct dirent *entry; folders && !found && (entry = readdir(folders));)
		found = pod_read_log_folder(entry->d_name, uid, out);
	if (folders)
		closedir(folders);
	return found;
}

static void read_own_namespace(const struct process *process, struct pod *out)
{
	char *text = process_read_file(
		process, "/var/run/secrets/kubernetes.io/serviceaccount/namespace", KIB);

	if (!text ||
	    !take_name(out->namespace, sizeof(out->namespace), text, strcspn(text, "\r\n"))) {
		free(text);
		text = process_read_file(process, "/etc/resolv.conf", SMALL_FILE_MAX_SZ);
		pod_read_resolver(text, out);
	}
	free(text);
}

/* On the node's network a pod has the node's name, and the kubelet says so in that line. */
static bool has_own_hostname(const struct process *process)
{
	char *hosts = process_read_file(process, "/etc/hosts", SMALL_FILE_MAX_SZ);
	bool has = hosts && text_starts_with(hosts, "# Kubernetes-managed hosts file.\n");

	free(hosts);
	return has;
}

void pod_find(const struct process *process, struct pod *out, char workload[POD_NAME_SZ])
{
	char *cgroups = file_read_at(process_proc_fd(process), "cgroup", MIB, NULL);
	char *mounts = NULL, uid[POD_UID_SZ] = "", hostname[CONTAINER_HOSTNAME_SZ] = "";

	*out = (struct pod){ 0 };
	pod_uid_in_cgroups(cgroups ?: "", uid);
	mounts = file_read_at(process_proc_fd(process), "mountinfo", MOUNT_TABLE_MAX_SZ, NULL);
	pod_read_mounts(mounts, uid, out);
	free(mounts);
	free(cgroups);
	if (uid[0])
		container_read_hostname(process, hostname);
	/* It may be fully qualified. */
	hostname[strcspn(hostname, ".")] = '\0';
	/* A container in the node's pid namespace reaches the node's files through its init. */
	if (uid[0] && !search_log_folders("/var/log/pods", uid, out) &&
	    !search_log_folders("/proc/1/root/var/log/pods", uid, out)) {
		read_own_namespace(process, out);
		if (has_own_hostname(process))
			take_name(out->name, sizeof(out->name), hostname, strlen(hostname));
	}
	if (workload)
		workload_of_pod(out->name, hostname, workload);
}
