/* The agent's folder: a recording for each process. The agent never drops one that was renamed. */
#pragma once

#include "core/event.h"
#include "userspace/recording/record.h"

struct recording_name {
	char text[176];
};

/* "shop_web-1_20261225T160000.123Z_4242", whatever the service and the host are called. */
struct recording_name agent_folder_name(const char *service, const struct event *run, pid_t pid);
/* "shop_", with which the names of that service's recordings begin. */
struct recording_name agent_folder_prefix(const char *service);
/* Whether a name has the form of those. */
bool agent_folder_is_named(const char *name);

/* Takes the folder, and counts the recordings of earlier runs towards the budget. */
int agent_folder_open(const struct record_options *options, struct retention *out, struct diag *d);
/* Waits until all is on disk. Returns the first error of any write. */
int agent_folder_close(struct retention *retention, struct diag *d);
