/* A process's pod and workload, from what the kubelet leaves on the node. No API is asked. */
#pragma once

#include "core/facts/pod.h"
#include "core/process/process.h"

#define POD_UID_SZ 37

/* Outside Kubernetes, all is empty. `workload` may be NULL. */
void pod_find(const struct process *process, struct pod *out, char workload[POD_NAME_SZ]);

/* The parsers. Each leaves alone what it does not find. */

/* `cgroups` is the text of /proc/PID/cgroup. */
void pod_uid_in_cgroups(const char *cgroups, char uid[POD_UID_SZ]);
/* Finds the container in /proc/PID/mountinfo, which it cuts up, and the uid if that is empty. */
void pod_read_mounts(char *mounts, char uid[POD_UID_SZ], struct pod *out);
/* Finds the namespace and the name, if this entry of /var/log/pods belongs to the uid. */
bool pod_read_log_folder(const char *folder, const char *uid, struct pod *out);
/* Finds the namespace in a pod's /etc/resolv.conf. */
void pod_read_resolver(const char *text, struct pod *out);
/* The pod's name without what its controller has added. `hostname` is the pod's, or empty. */
void workload_of_pod(const char *name, const char *hostname, char out[POD_NAME_SZ]);
