/* What a process's inspector is really set to, from its memory. It only reads. */
#pragma once

#include "userspace/target/inspector_flags.h"
#include "userspace/target/node_process.h"

#define INSPECTOR_ID_SZ 37

/* As inspector_flags_read(), but the address and `unlisted` come from memory where they can. */
void inspector_settings_read(const struct node_process *node, struct inspector_flags *out);
/* Fails unless an inspector so set is known to open on loopback alone, and to tell its URL. */
int inspector_settings_check(const struct inspector_flags *settings, pid_t pid, struct diag *d);

/* The UUID that is the path of the open inspector's URL. */
bool inspector_id_read(const struct node_process *node, char out[INSPECTOR_ID_SZ]);
