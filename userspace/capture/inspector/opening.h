/* Opens an inspector with SIGUSR1, tracks the ports that open, and closes them again. */
#pragma once

#include "userspace/capture/inspector/port.h"

struct opening;

/*
 * Sends the signal, unless that could do harm or open a port that we cannot close, and waits for
 * the port. Once it has been sent, `*out` is set, also on failure. The pointers must outlive it.
 */
int opening_begin(const struct node_process *node, struct elf_cache *cache,
		  const struct warner *alarm, struct opening **out, struct listening_port *port,
		  struct diag *d);
/* Closes the ports that a cluster's workers have opened along with their primary. */
void opening_close_workers(struct opening *opening);
/* Looks, without waiting, whether those that share its port have all acted on the signal. */
bool opening_follow_workers(struct opening *opening);
/*
 * Node crashes if a client hangs up just as a reply is sent to it. So if loopscope is killed, this
 * socket stays open until Node itself has hung up.
 */
void opening_hold_session(const struct opening *opening, int fd);
void opening_release_session(const struct opening *opening); /* accepts NULL */
/* Call before closing the port: a cluster's workers that are late would take it over. */
void opening_prepare_to_close(struct opening *opening);
/*
 * Closes the ports still open, warns of any that stay open, and frees the opening. `answers` is
 * false if the process has already failed to answer. Accepts NULL.
 */
void opening_end(struct opening *opening, bool answers);

/* Closes a process's inspector, whoever opened it. Fails with -ENOENT if it is not open. */
int opening_close_port(const struct node_process *node, struct diag *d);
