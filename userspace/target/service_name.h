/* What a team calls the program that a process runs. Its instances share the name. */
#pragma once

#include "core/facts/pod.h"
#include "core/process/process.h"

#define SERVICE_NAME_SZ 128

/*
 * The name of its pm2 app, or of its Kubernetes workload; `pod` gets what is known of its pod.
 *
 * Else the `name` of the nearest package.json above its script, or above its working directory if
 * no script is known; else the script's name, or the program's. No other argument is ever used. A
 * tool that runs from its own installation, such as npm, bears its own package's name.
 */
void service_name_find(const struct process *process, char out[SERVICE_NAME_SZ], struct pod *pod);
/* Its program and its script, such as "node report.js". Leaves `out` alone if it has exited. */
void command_name_find(const struct process *process, char out[SERVICE_NAME_SZ]);
