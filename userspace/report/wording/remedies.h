/* How to fix each problem that `doctor` finds: in a shell, with Docker, and on Kubernetes. */
#pragma once

#include "userspace/analysis/checkup.h"

enum setting {
	SETTING_SHELL,
	SETTING_DOCKER,
	SETTING_KUBECTL,
	SETTING_CNT
};

/* "shell", "docker", "kubectl" */
extern const char *const setting_names[SETTING_CNT];

const char *remedy_name(enum remedy remedy);
/* A sentence. */
const char *remedy_purpose(enum remedy remedy);
/* A command line, with capitals for what only the user knows. The caller frees it. */
char *remedy_command(const struct checkup *checkup, enum remedy remedy, enum setting setting);
