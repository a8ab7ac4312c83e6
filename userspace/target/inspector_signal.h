/* SIGUSR1, which opens a Node process's inspector, and which cannot be taken back. */
#pragma once

#include "userspace/target/inspector_flags.h"
#include "userspace/target/node_process.h"

/*
 * Succeeds only if the signal would reach Node's own handler, the main thread could act on it now,
 * and the port would be on loopback. It only reads, and gives a loop that is blocked two seconds to
 * come back.
 */
int inspector_signal_check(const struct node_process *node, const struct inspector_flags *flags,
			   struct diag *d);
/* Through the process's handle, so that no later owner of its pid gets it. */
int inspector_signal_send(const struct node_process *node, struct diag *d);

/* Tracks a SIGUSR1 that has been sent to a process. The process must outlive this. */
struct signal_passage;

struct signal_passage *signal_passage_new(const struct node_process *node);
/* Looks, without waiting. True once the signal can no longer open a port that is not open now. */
bool signal_passage_is_over(struct signal_passage *passage);
void signal_passage_free(struct signal_passage *passage); /* accepts NULL */

#define INSPECTOR_ID_SZ 37

/* As inspector_flags_read(), but the address and `unlisted` come from memory where they can. */
void inspector_settings_read(const struct node_process *node, struct inspector_flags *out);
/* Fails unless an inspector so set is known to open on loopback alone, and to tell its URL. */
int inspector_settings_check(const struct inspector_flags *settings, pid_t pid, struct diag *d);

/* The UUID that is the path of the open inspector's URL. */
bool inspector_id_read(const struct node_process *node, char out[INSPECTOR_ID_SZ]);
